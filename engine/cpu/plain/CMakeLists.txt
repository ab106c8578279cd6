file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(shapeproof_cpu PRIVATE ${sources})
