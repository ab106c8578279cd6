#pragma once

#include <shapeproof/operator.hpp>

#include "engine/api/host_device.h"

namespace shapeproof {

// What it takes to call a user's kernel.
struct UserKernel {
  api::Kernel function;  // May be empty.
  size_t input_count = 0;
  api::Attributes defaults = {};
};

UserKernelMaker MakerOf(UserKernel kernel);

}  // namespace shapeproof
