#include "engine/backends/gpu/cuda/thread.cuh"
#include "engine/backends/gpu/kernels/all.h"

namespace shapeproof::cuda {

void AddKernels(KernelTable& table) {
  gpu::ForEachKernelList([&](auto list) { Add(list, table); });
}

}  // namespace shapeproof::cuda
