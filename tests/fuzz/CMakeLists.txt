# With libFuzzer, each target is a fuzzer. Without it, the same code runs once on each file that
# it is given, and test_seeds.py gives it the seeds.
if(SHAPEPROOF_SANITIZE MATCHES "fuzzer")
  shapeproof_library(fuzz_main SOURCES fuzzer_entry.cc PUBLIC shapeproof_base)
  target_link_options(shapeproof_fuzz_main INTERFACE -fsanitize=fuzzer)
else()
  shapeproof_library(fuzz_main SOURCES replay_main.cc PUBLIC shapeproof_files)
endif()

function(shapeproof_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  shapeproof_configure(${name}_fuzzer)
  target_compile_options(${name}_fuzzer PRIVATE -O0)
  target_link_libraries(${name}_fuzzer PRIVATE shapeproof_fuzz_main ${ARGN})
endfunction()

shapeproof_fuzzer(contract shapeproof_guard_core)
shapeproof_fuzzer(expression shapeproof_expr)
shapeproof_fuzzer(mlir shapeproof_formats)
shapeproof_fuzzer(npy shapeproof_formats)
shapeproof_fuzzer(onnx shapeproof_formats)
