shapeproof_library(runtime
  SOURCES checker.cc input_binding.cc plan.cc session.cc
  PUBLIC shapeproof_verify shapeproof_device)
