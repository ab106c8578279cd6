shapeproof_library(graph SOURCES builder.cc PUBLIC shapeproof_types)
