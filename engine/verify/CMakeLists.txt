shapeproof_library(verify
  SOURCES contract.cc domain.cc element_obligation.cc judge.cc memory_bound.cc
          sample_inputs.cc verifier.cc
  PUBLIC shapeproof_graph shapeproof_ops
  PRIVATE shapeproof_prover)
