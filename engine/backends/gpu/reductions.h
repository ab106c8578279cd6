#pragma once

#include "engine/backends/gpu/launching.h"
#include "engine/backends/portable/reduce.h"

namespace shapeproof::gpu {

// Writes one element for each group.
absl::Status Reduce(Gpu& gpu, const Grouping& grouping, ReduceOp op, const Floats& in,
                    const Floats& out, Scratch& scratch);

}  // namespace shapeproof::gpu
