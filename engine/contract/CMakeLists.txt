shapeproof_library(contract
  SOURCES entry_conditions.cc guard_proofs.cc input_views.cc make_contract.cc
  PUBLIC shapeproof_guard_core shapeproof_prover shapeproof_verify
  PRIVATE shapeproof_formats shapeproof_report)
