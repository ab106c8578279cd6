#pragma once

// Marks code that both the host compiler and the GPU compiler must build.
#ifdef __CUDACC__
#define SP_HOST_DEVICE __host__ __device__
#else
#define SP_HOST_DEVICE
#endif
