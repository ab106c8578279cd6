#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "engine/backends/gpu/gpu.h"

namespace shapeproof::cuda {

// See Gpu::CreatePortable.
absl::StatusOr<std::unique_ptr<Kernel>> CreatePortable(const KernelRequest& request,
                                                       const gpu::FailureFlag* flag,
                                                       cudaStream_t stream);

}  // namespace shapeproof::cuda
