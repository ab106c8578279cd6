find_package(GTest REQUIRED)
include(GoogleTest)

foreach(suite solver ops formats guard device runtime)
  add_subdirectory(${suite})
endforeach()
