#pragma once

#include "engine/device/reduce.h"
#include "engine/gpu/launching.h"

namespace shapeproof::gpu {

// Writes one element for each group.
absl::Status Reduce(Gpu& gpu, const Grouping& grouping, ReduceOp op, const Floats& in,
                    const Floats& out, Scratch& scratch);

}  // namespace shapeproof::gpu
