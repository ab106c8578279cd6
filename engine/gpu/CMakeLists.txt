file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapeproof_library(gpu SOURCES ${sources} PUBLIC shapeproof_device absl::function_ref)
