shapeproof_library(explain
  SOURCES explainer.cc
  PUBLIC shapeproof_verify)
