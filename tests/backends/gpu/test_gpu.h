#pragma once

#include <memory>

#include "engine/backends/device.h"

namespace shapeproof {

// The tests in this folder are linked twice: with CUDA (real_gpu.cc), and with a stand-in that
// walks the grids on the host (walked_gpu.cc).
absl::StatusOr<std::unique_ptr<Device>> OpenTestGpu();

}  // namespace shapeproof
