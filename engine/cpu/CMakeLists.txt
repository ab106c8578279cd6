shapeproof_library(cpu
  SOURCES convolution.cc copy.cc cpu_device.cc elementwise.cc gemm.cc matmul.cc max_pool.cc
          memory.cc normalize.cc simd_gemm.cc simd_rows.cc thread_pool.cc window_walk.cc
          cpu_count.cc workers.cc
  PUBLIC shapeproof_device
  PRIVATE absl::function_ref hwy::hwy Threads::Threads)
target_sources(shapeproof_cpu PRIVATE cast.cc plain_kernels.cc row_loops.cc)
add_subdirectory(plain)
target_sources(shapeproof_cpu PRIVATE
  channels_last_conv.cc fused_attention.cc fused_elementwise.cc fused_kernels.cc image_window.cc
  simd_matrices.cc simd_windows.cc simd_winograd.cc winograd.cc)
