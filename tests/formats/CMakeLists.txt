shapeproof_test(formats
  SOURCES npz_test.cc onnx_export_test.cc onnx_origin_test.cc onnx_reader_test.cc onnx_repeats_test.cc
          onnx_tensor_test.cc output_file_test.cc
  LINK shapeproof_formats libzip::zip protozero::protozero GTest::gmock)
