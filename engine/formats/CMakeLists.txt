# What the guard library needs too.
shapeproof_library(files
  SOURCES mapped_file.cc onnx_metadata.cc
  PUBLIC shapeproof_base
  PRIVATE protozero::protozero)

shapeproof_library(formats
  SOURCES
    external_data.cc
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
  PUBLIC shapeproof_files shapeproof_graph
  PRIVATE libzip::zip protozero::protozero)
