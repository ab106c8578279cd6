shapeproof_test(ops SOURCES float_steps_test.cc lang_test.cc ragged_test.cc ../backends/samples.cc
  LINK shapeproof_ops)

add_executable(rule_probe rule_probe.cc)
shapeproof_configure(rule_probe)
target_compile_options(rule_probe PRIVATE -O0)
target_link_libraries(rule_probe PRIVATE shapeproof_ops)

add_subdirectory(constraints)
