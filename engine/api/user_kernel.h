// The CPU device, with the kernels of users' operators beside its own.
#pragma once

#include <memory>
#include <shapeproof/operator.hpp>
#include <string>

#include "absl/status/statusor.h"
#include "engine/backends/device.h"

namespace shapeproof {

// What it takes to call a user's kernel.
struct UserKernel {
  api::Kernel function;  // May be empty.
  size_t input_count = 0;
  api::Attributes defaults = {};
};

// For the rest of the process. `op` starts with its domain.
void AddUserKernel(const std::string& op, UserKernel kernel);
bool IsUsersOperator(const std::string& op);

// `threads` is as for OpenCpuDevice.
absl::StatusOr<std::unique_ptr<Device>> OpenHostDevice(int threads);

}  // namespace shapeproof
