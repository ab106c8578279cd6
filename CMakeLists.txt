cmake_minimum_required(VERSION 3.22)

# pip sets CXX to the compiler that built Python, whether or not this machine has it.
if(NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE)
  separate_arguments(compilers UNIX_COMMAND "$ENV{CXX}")
  find_program(SHAPEPROOF_ANY_COMPILER NAMES ${compilers} c++ g++ clang++ NO_CACHE)
  if(NOT SHAPEPROOF_ANY_COMPILER)
    message(FATAL_ERROR "No C++ compiler was found. On Debian or Ubuntu:\n  sudo apt-get install g++")
  endif()
endif()
project(shapeproof VERSION 0.2.0 LANGUAGES CXX)

option(SHAPEPROOF_TESTS "Build the tests" ON)
option(SHAPEPROOF_CUDA "Build the CUDA back end when the CUDA Toolkit is found" ON)
option(SHAPEPROOF_PYTHON "Build the Python package when Python and nanobind are found" ON)
option(SHAPEPROOF_FETCH_ALL "Under pip, fetch each library, even one that the system has" OFF)
option(SHAPEPROOF_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# One set of objects serves the program and the shared libraries.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Most of a file's time goes on its headers and their templates, so files are compiled in batches.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile the files of a target in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Dependencies.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Targets.cmake)

# From the lowest layer up.
foreach(layer base solver ops engine python bench)
  add_subdirectory(${layer})
endforeach()
if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  include(cmake/Install.cmake)
endif()

if(SHAPEPROOF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
