shapeproof_test(solver SOURCES expr_test.cc prover_test.cc property_test.cc
  LINK shapeproof_prover z3::z3)
