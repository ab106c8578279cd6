file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(shapeproof ${sources})
shapeproof_configure(shapeproof)
target_compile_definitions(shapeproof PRIVATE SHAPEPROOF_VERSION="${PROJECT_VERSION}")
target_link_libraries(shapeproof PRIVATE
  shapeproof_cpu shapeproof_cuda shapeproof_formats shapeproof_report shapeproof_runtime
  shapeproof_api_parts shapeproof_contract shapeproof_instrument shapeproof_ragged
  CLI11::CLI11)
