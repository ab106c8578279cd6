include(GNUInstallDirs)

add_library(shapeproof_public_headers INTERFACE)
set_target_properties(shapeproof_public_headers PROPERTIES EXPORT_NAME public_headers)
target_include_directories(shapeproof_public_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(shapeproof_public_headers SYSTEM INTERFACE
  $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)

shapeproof_library(guard_core
  SOURCES ../file/*.cc *.cc EXCEPT c_api.cc operator_check.cc
  PUBLIC shapeproof_expr shapeproof_files shapeproof_public_headers shapeproof_types
  PRIVATE hwy::hwy nlohmann_json::nlohmann_json xxhash::headers)

# Makes libshapeproof_NAME.so, which exports the C API and nothing else. engine/backends/gpu/cuda/ calls
# it too, where CUDA is enabled.
function(shapeproof_guard_library name)
  set(target shapeproof_${name})
  add_library(${target} SHARED ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/c_api.cc ${ARGN})
  add_library(shapeproof::${name} ALIAS ${target})
  shapeproof_configure(${target})
  target_link_libraries(${target} PUBLIC shapeproof_public_headers PRIVATE shapeproof_guard_core)
  shapeproof_exports(${target} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  install(TARGETS ${target} EXPORT shapeproof OPTIONAL COMPONENT guard)
endfunction()

shapeproof_guard_library(guard)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/shapeproof TYPE INCLUDE COMPONENT guard
  FILES_MATCHING PATTERN "guard*")

shapeproof_library(operator_check SOURCES operator_check.cc
  PUBLIC shapeproof_public_headers
  PRIVATE shapeproof_guard_core shapeproof_ops)
add_library(shapeproof::operator_check ALIAS shapeproof_operator_check)
