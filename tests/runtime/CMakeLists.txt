shapeproof_test(runtime
  SOURCES endurance_test.cc plan_test.cc claim_checker_test.cc session_test.cc threads_test.cc
  LINK shapeproof_runtime shapeproof_cpu)
