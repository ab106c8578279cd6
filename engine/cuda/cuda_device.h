#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/device/device.h"

namespace shapeproof {

// The first GPU that CUDA shows. kUnavailable, with the reason on one line, if the build has no
// CUDA back end or the machine has no driver or no usable GPU.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice();

}  // namespace shapeproof
