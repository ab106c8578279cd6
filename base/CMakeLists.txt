shapeproof_library(base SOURCES text.cc PUBLIC absl::status absl::statusor absl::strings absl::span)
