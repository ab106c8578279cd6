# Defines shapeproof::shapeproof, shapeproof::guard, shapeproof::operator_check and, if it was
# built, shapeproof::guard_cuda.

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT DLPACK_INCLUDE_DIR)
  set(shapeproof_FOUND FALSE)
  set(shapeproof_NOT_FOUND_MESSAGE
    "Its headers need dlpack/dlpack.h. Install libdlpack-dev, or set DLPACK_INCLUDE_DIR.")
  return()
endif()

if(NOT TARGET shapeproof::shapeproof)
  include(${CMAKE_CURRENT_LIST_DIR}/shapeproofTargets.cmake)
  target_include_directories(shapeproof::public_headers INTERFACE ${DLPACK_INCLUDE_DIR})
  add_library(shapeproof::operator_check INTERFACE IMPORTED)
  target_link_libraries(shapeproof::operator_check INTERFACE shapeproof::shapeproof)
endif()
