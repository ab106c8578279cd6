#pragma once

#include <cuda_runtime_api.h>

#include "absl/status/status.h"

namespace shapeproof::cuda {

// "CUDA failed to ACTION: WHY".
absl::Status Checked(cudaError_t error, const char* action);

}  // namespace shapeproof::cuda
