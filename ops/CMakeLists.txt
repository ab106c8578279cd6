shapeproof_library(types SOURCES types/dtype.cc types/tensor.cc PUBLIC shapeproof_base)
