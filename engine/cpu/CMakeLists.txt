file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapeproof_library(cpu
  SOURCES ${sources}
  PUBLIC shapeproof_device
  PRIVATE absl::function_ref hwy::hwy Threads::Threads)
add_subdirectory(plain)
