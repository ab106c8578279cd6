shapeproof_library(formats
  SOURCES
    external_data.cc
    mapped_file.cc
    npy.cc
    npz.cc
    onnx_node.cc
    onnx_reader.cc
    onnx_tensor.cc
    output_file.cc
  PUBLIC shapeproof_graph
  PRIVATE libzip::zip protozero::protozero)
