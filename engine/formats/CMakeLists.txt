shapeproof_library(formats
  SOURCES
    external_data.cc
    mapped_file.cc
    npy.cc
    npz.cc
    onnx_annotator.cc
    onnx_function.cc
    onnx_graph.cc
    onnx_node.cc
    onnx_origin.cc
    onnx_reader.cc
    onnx_tensor.cc
    onnx_value_info.cc
    output_file.cc
  PUBLIC shapeproof_graph
  PRIVATE libzip::zip protozero::protozero)
