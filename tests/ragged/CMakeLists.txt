shapeproof_test(ragged SOURCES registry_test.cc ../device/samples.cc LINK shapeproof_ops)
