shapeproof_library(base SOURCES *.cc PUBLIC absl::status absl::statusor absl::strings absl::span)
