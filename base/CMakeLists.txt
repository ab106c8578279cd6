shapeproof_library(base
  SOURCES nearest_name.cc shell.cc text.cc
  PUBLIC absl::status absl::statusor absl::strings absl::span)
