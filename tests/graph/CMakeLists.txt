shapeproof_test(graph SOURCES patch_test.cc LINK shapeproof_graph GTest::gmock)
