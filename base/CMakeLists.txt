shapeproof_library(base SOURCES *.cc EXCEPT simd_targets.cc
  PUBLIC absl::status absl::statusor absl::strings absl::span)

# Highway's headers, and the three functions that they need.
shapeproof_library(simd SOURCES simd_targets.cc PUBLIC hwy::headers)
add_library(hwy::hwy ALIAS shapeproof_simd)
