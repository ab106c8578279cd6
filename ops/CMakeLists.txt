shapeproof_library(types SOURCES types/dtype.cc types/tensor.cc PUBLIC shapeproof_base)

file(GLOB rule_sources CONFIGURE_DEPENDS lang/*.cc shapes/*.cc onnx/*.cc ragged/*.cc tosa/*.cc)
shapeproof_library(ops
  SOURCES types/tensor_info.cc registry.cc ${rule_sources}
  PUBLIC shapeproof_types shapeproof_expr)
# Declarations run once, so optimising them would only slow the build.
file(GLOB declarations onnx/*.cc ragged/*.cc tosa/*.cc)
set_source_files_properties(${declarations} PROPERTIES COMPILE_OPTIONS -O0)
