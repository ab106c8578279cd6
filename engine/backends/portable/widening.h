#pragma once

#include <functional>
#include <memory>

#include "engine/backends/device.h"

namespace shapeproof {

// Gives kUnimplemented for a request that it has no kernel for.
using KernelFactory = std::function<absl::StatusOr<std::unique_ptr<Kernel>>(const KernelRequest&)>;

// The kernel that `create` has for the request. If it has none at these dtypes, one for wider
// dtypes is run between casts: f16 is computed as f32, and i16 as i32. So results are rounded or
// wrapped once, and no kernel has to be compiled for every dtype.
absl::StatusOr<std::unique_ptr<Kernel>> CreateOrWiden(const KernelFactory& create,
                                                      const KernelRequest& request);

// The constant at another dtype. Its elements pass through double.
absl::StatusOr<Tensor> LoadConverted(const StoredTensor& constant, DType dtype);

}  // namespace shapeproof
