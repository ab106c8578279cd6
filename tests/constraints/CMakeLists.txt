shapeproof_test(constraints
  SOURCES constraints_test.cc mutator.cc trial_node.cc ../device/samples.cc
  LINK shapeproof_ops)
# Unoptimised copies of inline functions would replace those of the rules, and slow the search.
target_compile_options(constraints_test PRIVATE -O1)
