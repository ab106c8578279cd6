shapeproof_library(base SOURCES shell.cc text.cc PUBLIC absl::status absl::statusor absl::strings absl::span)
