#pragma once

#include <memory>

#include "engine/backends/gpu/gpu.h"

namespace shapeproof::gpu {

// A device that runs on the GPU, and leaves to `host` the operators that it has no kernel for.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(std::unique_ptr<Gpu> gpu,
                                                   std::unique_ptr<Device> host);

}  // namespace shapeproof::gpu
