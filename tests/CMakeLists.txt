find_package(GTest REQUIRED)
include(GoogleTest)

foreach(suite solver ops formats device runtime)
  add_subdirectory(${suite})
endforeach()
