shapeproof_library(plan SOURCES program.cc PUBLIC shapeproof_graph shapeproof_ops)
