#include "engine/backends/gpu/cuda/errors.h"

#include "absl/strings/str_cat.h"

namespace shapeproof::cuda {

absl::Status Checked(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return absl::OkStatus();
  // The runtime would otherwise report this error again after the next launch.
  static_cast<void>(cudaGetLastError());
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat("CUDA failed to ", action, ": ", cudaGetErrorString(error))};
}

}  // namespace shapeproof::cuda
