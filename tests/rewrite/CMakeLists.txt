shapeproof_test(rewrite SOURCES same_results_test.cc LINK shapeproof_fix)
