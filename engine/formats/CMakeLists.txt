# What the guard library needs too.
shapeproof_library(files
  SOURCES mapped_file.cc onnx_metadata.cc
  PUBLIC shapeproof_base
  PRIVATE protozero::protozero)

shapeproof_library(formats
  SOURCES
    external_data.cc
    feeds.cc
    mlir_constant.cc
    mlir_parser.cc
    mlir_scanner.cc
    mlir_value_parser.cc
    model_reader.cc
    npy.cc
    npz.cc
    onnx_annotator.cc
    onnx_editable.cc
    onnx_export.cc
    onnx_function.cc
    onnx_graph.cc
    onnx_inliner.cc
    onnx_node.cc
    onnx_origin.cc
    onnx_reader.cc
    onnx_tensor.cc
    onnx_value_info.cc
    onnx_writer.cc
    output_file.cc
    tosa_annotator.cc
    tosa_attributes.cc
    tosa_functions.cc
    tosa_reader.cc
  PUBLIC shapeproof_files shapeproof_graph absl::cord
  PRIVATE shapeproof_ops libzip::zip protozero::protozero)
