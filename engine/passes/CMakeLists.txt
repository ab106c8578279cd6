file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapeproof_library(passes
  SOURCES ${sources}
  PUBLIC shapeproof_plan shapeproof_device
  PRIVATE absl::function_ref)
