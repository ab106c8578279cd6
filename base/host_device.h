#pragma once

// Marks code that both the host compiler and the GPU compiler must build.
#ifdef __CUDACC__
#define SP_HOST_DEVICE __host__ __device__
#else
#define SP_HOST_DEVICE
#endif

// For large or rarely taken code that many bodies call.
#define SP_OUT_OF_LINE __attribute__((noinline))
