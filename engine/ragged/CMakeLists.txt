file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapeproof_library(ragged SOURCES ${sources} PUBLIC shapeproof_verify)
