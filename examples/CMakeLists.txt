# Part of shapeproof's own build, and also a project by itself, against an installed shapeproof:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.22)
project(shapeproof_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(shapeproof 0.1 REQUIRED)
  enable_language(C)
  add_executable(check_tokens check_tokens.c)
  target_link_libraries(check_tokens PRIVATE shapeproof::guard)
endif()

foreach(example build_graph gather_scatter ragged_pooling)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE shapeproof::shapeproof)
endforeach()
