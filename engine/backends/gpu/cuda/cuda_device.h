#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/backends/device.h"

namespace shapeproof {

struct CudaOptions {
  // Lets f32 products and convolutions round their factors to 10 bits, for tensor cores.
  bool tf32 = false;
};

// The first GPU that CUDA shows. `host` runs the operators that it has no kernel for. kUnavailable,
// with the reason on one line, if the build has no CUDA back end or the machine has no driver or no
// usable GPU.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(std::unique_ptr<Device> host,
                                                       const CudaOptions& options = {});

}  // namespace shapeproof
