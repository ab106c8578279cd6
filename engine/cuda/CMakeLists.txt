set(SHAPEPROOF_HAS_CUDA OFF)
if(SHAPEPROOF_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    find_package(CUDAToolkit 12 QUIET)
    set(SHAPEPROOF_HAS_CUDA ${CUDAToolkit_FOUND})
  endif()
endif()

if(NOT SHAPEPROOF_HAS_CUDA)
  message(STATUS "Building without the CUDA back end")
  shapeproof_library(cuda SOURCES without_toolkit.cc PUBLIC shapeproof_device)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # Machine code for Hopper, and PTX that the driver compiles for any other GPU from Turing on.
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
endif()
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # These versions do not know nvcc's flag for C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
message(STATUS "Building the CUDA back end with CUDA ${CUDAToolkit_VERSION}")

# The static runtime opens the driver only when it is first called, so programs start without one.
shapeproof_library(cuda SOURCES cuda_device.cu PUBLIC shapeproof_device PRIVATE CUDA::cudart_static)
# Diagnostic 2810 takes an assignment to an absl::Status for a status that is ignored.
target_compile_options(shapeproof_cuda PRIVATE
  --expt-relaxed-constexpr -diag-suppress=2810 -Xcompiler=-Wall,-Wextra
  $<$<BOOL:${SHAPEPROOF_WERROR}>:-Werror=all-warnings>)

shapeproof_guard_library(guard_cuda ../guard/cuda_reader.cu)
target_link_libraries(shapeproof_guard_cuda PRIVATE CUDA::cudart_static)
