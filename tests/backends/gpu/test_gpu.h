#pragma once

#include <memory>

#include "engine/backends/device.h"

namespace shapeproof {

// The tests in this folder are linked twice: with CUDA (real_gpu.cc), and with a stand-in that
// emulates the grids on the host (emulated_gpu.cc).
absl::StatusOr<std::unique_ptr<Device>> OpenTestGpu();

}  // namespace shapeproof
