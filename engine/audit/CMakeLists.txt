shapeproof_library(audit
  SOURCES audit.cc auditor.cc premises.cc referee.cc remainder_cases.cc step_statement.cc
  PUBLIC shapeproof_cvc5_process shapeproof_explain)
