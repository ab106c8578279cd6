find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(guard_bench EXCLUDE_FROM_ALL guard_bench.cc)
  shapeproof_configure(guard_bench)
  target_link_libraries(guard_bench PRIVATE shapeproof::guard benchmark::benchmark)
endif()

add_executable(multiply_add_peak EXCLUDE_FROM_ALL multiply_add_peak.cc)
shapeproof_configure(multiply_add_peak)
target_link_libraries(multiply_add_peak PRIVATE hwy::hwy)

add_executable(memory_bandwidth EXCLUDE_FROM_ALL memory_bandwidth.cc)
shapeproof_configure(memory_bandwidth)
target_link_libraries(memory_bandwidth PRIVATE hwy::hwy Threads::Threads)

add_executable(gpu_bench EXCLUDE_FROM_ALL gpu_bench.cc)
shapeproof_configure(gpu_bench)
target_link_libraries(gpu_bench PRIVATE
  shapeproof_cpu shapeproof_cuda shapeproof_formats shapeproof_runtime absl::str_format)
