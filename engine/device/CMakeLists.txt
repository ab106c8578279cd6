shapeproof_library(device
  SOURCES broadcast.cc indexing.cc launch.cc layout.cc matmul.cc movement.cc normalize.cc padding.cc
          reduce.cc unary.cc widening.cc window.cc
  PUBLIC shapeproof_types absl::inlined_vector)
