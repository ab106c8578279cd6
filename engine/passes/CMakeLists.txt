shapeproof_library(passes SOURCES passes.cc PUBLIC shapeproof_plan)
