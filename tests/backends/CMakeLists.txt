shapeproof_library(device_testing
  SOURCES harness.cc random_cases.cc reference_device.cc
  PUBLIC shapeproof_cpu GTest::gtest)
target_compile_options(shapeproof_device_testing PRIVATE -O0)

shapeproof_test(device
  SOURCES byte_products_test.cc fast_paths_test.cc known_answers_test.cc nbits_test.cc
          simd_targets_test.cc
  LINK shapeproof_device_testing hwy::hwy)
shapeproof_test(declarations
  SOURCES declarations_test.cc samples.cc
  LINK shapeproof_runtime shapeproof_cpu shapeproof_gpu)

add_subdirectory(gpu)
