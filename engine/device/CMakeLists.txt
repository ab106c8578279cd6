shapeproof_library(device
  SOURCES indexing.cc launch.cc layout.cc matmul.cc movement.cc reduce.cc window.cc
  PUBLIC shapeproof_types)
