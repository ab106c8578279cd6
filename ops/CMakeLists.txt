shapeproof_library(types SOURCES types/dtype.cc types/tensor.cc PUBLIC shapeproof_base)

file(GLOB rule_sources CONFIGURE_DEPENDS lang/*.cc shapes/*.cc onnx/*.cc ragged/*.cc tosa/*.cc)
shapeproof_library(ops
  SOURCES types/tensor_info.cc control_flow.cc registry.cc ${rule_sources}
  PUBLIC shapeproof_types shapeproof_expr)
# Declarations run once, so optimising them would only slow the build.
file(GLOB declarations onnx/*.cc ragged/*.cc tosa/*.cc)
list(FILTER declarations EXCLUDE REGEX "tosa/(common|floats|measures|type_table)[.]cc")
set_source_files_properties(${declarations} PROPERTIES COMPILE_OPTIONS -O0)
