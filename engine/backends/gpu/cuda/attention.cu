// These are apart since they are also compiled for the first GPUs that have their instructions.

#include "engine/backends/gpu/cuda/thread.cuh"
#include "engine/backends/gpu/kernels/attention.h"

namespace shapeproof::cuda {

void AddAttentionKernels(KernelTable& table) { Add(gpu::AttentionKernels(), table); }

}  // namespace shapeproof::cuda
