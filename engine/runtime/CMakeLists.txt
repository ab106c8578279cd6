shapeproof_library(runtime
  SOURCES
    buffer_pool.cc checker.cc container_runner.cc control_flow.cc executor.cc executor_prepare.cc
    folding.cc formulas.cc input_binding.cc lowering.cc node_runner.cc plan.cc rule_applier.cc
    rule_runner.cc scan_runner.cc session.cc stack.cc steps.cc storage.cc transfer.cc workspace.cc
  PUBLIC shapeproof_verify shapeproof_device shapeproof_plan
  PRIVATE shapeproof_passes)
