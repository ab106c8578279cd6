shapeproof_library(instrument
  SOURCES entry_guards.cc formula_writer.cc guard_chain.cc guard_model.cc inner_guards.cc
          instrument.cc node_checks.cc overridable.cc
  PUBLIC shapeproof_contract shapeproof_formats
  PRIVATE shapeproof_ragged)
