shapeproof_test(runtime SOURCES session_test.cc LINK shapeproof_runtime shapeproof_cpu)
