shapeproof_library(base
  SOURCES held_signals.cc nearest_name.cc shell.cc text.cc
  PUBLIC absl::status absl::statusor absl::strings absl::span)
