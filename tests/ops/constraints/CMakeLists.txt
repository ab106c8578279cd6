shapeproof_library(trials SOURCES mutator.cc trial_node.cc ../../backends/samples.cc PUBLIC shapeproof_ops)
shapeproof_test(constraints SOURCES constraints_test.cc LINK shapeproof_trials)
shapeproof_test(extremes
  SOURCES extremes_test.cc ../../differential/fenced_device.cc
  LINK shapeproof_trials shapeproof_runtime shapeproof_cpu)
# Unoptimised copies of inline functions would replace those of the rules, and slow the search.
foreach(target shapeproof_trials constraints_test extremes_test)
  target_compile_options(${target} PRIVATE -O1)
endforeach()
