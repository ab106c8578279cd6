file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapeproof_library(runtime
  SOURCES ${sources}
  PUBLIC shapeproof_verify shapeproof_device shapeproof_plan
  PRIVATE shapeproof_passes)
