shapeproof_library(types SOURCES types/dtype.cc types/tensor.cc PUBLIC shapeproof_base)

shapeproof_library(ops
  SOURCES
    types/tensor_info.cc
    lang/datum.cc lang/instance.cc lang/interpreter.cc lang/message.cc lang/pattern.cc lang/rule.cc
    lang/term.cc lang/term_printer.cc
    shapes/axes.cc shapes/contents_arithmetic.cc shapes/contents_movement.cc shapes/reshape.cc
    shapes/slice.cc shapes/window.cc
    onnx/common.cc onnx/convolution.cc onnx/elementwise.cc onnx/generator.cc onnx/indexing.cc
    onnx/linear.cc onnx/movement.cc onnx/reduction.cc onnx/reshaping.cc
    registry.cc
  PUBLIC shapeproof_types shapeproof_expr)
