# What the guard library needs too.
shapeproof_library(files
  SOURCES data_path.cc external_data.cc input_file.cc model_file.cc onnx_metadata.cc
          onnx_outline.cc onnx_schema.cc onnx_tensor_header.cc
  PUBLIC shapeproof_base shapeproof_types
  PRIVATE protozero::protozero)

shapeproof_library(formats
  SOURCES
    data_copies.cc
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
