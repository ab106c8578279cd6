shapeproof_library(verify
  SOURCES
    annotation.cc branch.cc contract.cc domain.cc dtype_choices.cc element_obligation.cc
    flag_core.cc hidden_symbols.cc invariant.cc judge.cc loop.cc memory_bound.cc obligations.cc
    sample_inputs.cc scan.cc size_pattern.cc verifier.cc walker.cc
  PUBLIC shapeproof_graph shapeproof_ops
  PRIVATE shapeproof_prover)
