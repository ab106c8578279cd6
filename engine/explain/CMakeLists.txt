shapeproof_library(explain
  SOURCES
    causes.cc clashes.cc explainer.cc failing_inputs.cc far_limits.cc fed_indices.cc inquiry.cc
    labels.cc least_target.cc
    lucky_broadcast.cc narrowing.cc place.cc smt_script.cc suggestion.cc trace.cc value_ranges.cc
    working_shapes.cc
  PUBLIC shapeproof_verify
  PRIVATE shapeproof_prover)
