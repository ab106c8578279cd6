shapeproof_library(graph SOURCES builder.cc dataflow.cc PUBLIC shapeproof_types)
