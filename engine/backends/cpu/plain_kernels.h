#pragma once

#include <memory>

#include "engine/backends/device.h"

namespace shapeproof {

struct CpuContext;

// The kernel of an operator that has no portable functor (see plain/plain.h), or kUnimplemented.
absl::StatusOr<std::unique_ptr<Kernel>> CreateCpuKernel(const CpuContext& cpu,
                                                        const KernelRequest& request);

}  // namespace shapeproof
