// The CPU device, with the kernels of users' operators beside its own.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/backends/device.h"

namespace shapeproof {

using UserKernelMaker =
    std::function<absl::StatusOr<std::unique_ptr<Kernel>>(const KernelRequest&)>;

// For the rest of the process. `op` starts with its domain.
void AddUserKernel(const std::string& op, UserKernelMaker make);
bool IsUsersOperator(const std::string& op);

// `threads` is as for OpenCpuDevice.
absl::StatusOr<std::unique_ptr<Device>> OpenHostDevice(int threads);

}  // namespace shapeproof
