#pragma once

#include <cstdint>
#include <memory>

#include "engine/backends/gpu/link.h"

namespace shapeproof::gpu {

// The host's kernel for the request, between a download of its inputs and an upload of its outputs.
// Each launch adds 1 to `launches`.
absl::StatusOr<std::unique_ptr<Kernel>> CreateHostKernel(Device& host, Link& link,
                                                         const KernelRequest& request,
                                                         int64_t& launches);

}  // namespace shapeproof::gpu
