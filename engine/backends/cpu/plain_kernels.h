#pragma once

#include <memory>

#include "engine/backends/device.h"

namespace shapeproof {

struct CpuContext;

// The kernel of an operator that has no portable body (see plain/plain.h), or kUnimplemented.
absl::StatusOr<std::unique_ptr<Kernel>> CreatePlainKernel(const CpuContext& cpu,
                                                          const KernelRequest& request);

}  // namespace shapeproof
