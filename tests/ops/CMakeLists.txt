shapeproof_test(ops SOURCES lang_test.cc LINK shapeproof_ops)
