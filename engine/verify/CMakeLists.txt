file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapeproof_library(verify
  SOURCES ${sources}
  PUBLIC shapeproof_graph shapeproof_ops
  PRIVATE shapeproof_prover)
