#include "engine/backends/gpu/cuda/libraries.h"

namespace shapeproof::cuda {

absl::StatusOr<std::unique_ptr<Library<gpu::Convolution>>> OpenCudnn(
    cudaStream_t /*stream*/, const CudaOptions& /*options*/) {
  return absl::UnavailableError(
      "convolutions on CUDA need cuDNN 9, and this program was built without its headers");
}

}  // namespace shapeproof::cuda
