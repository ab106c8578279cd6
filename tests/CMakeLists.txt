find_package(GTest REQUIRED)
include(GoogleTest)

foreach(suite solver ops formats verify device runtime)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${suite}/CMakeLists.txt)
    add_subdirectory(${suite})
  endif()
endforeach()
