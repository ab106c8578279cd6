file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapeproof_library(device
  SOURCES ${sources}
  PUBLIC shapeproof_types absl::inlined_vector)
