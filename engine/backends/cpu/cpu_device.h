#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/backends/device.h"

namespace shapeproof {

// `threads` counts the calling thread; 0 means as many as the affinity mask and the cgroup limit
// allow.
absl::StatusOr<std::unique_ptr<Device>> OpenCpuDevice(int threads);

// The operators and fused steps that it has a kernel for, at some dtype.
std::vector<std::string> CpuKernelNames();

}  // namespace shapeproof
