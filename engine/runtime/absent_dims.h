// A proof is about each size that the flags allow for the dims of an optional, whether or not it is
// empty. So a feed with an empty one is allowed if some sizes of those dims meet the flags.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "engine/backends/device.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

struct InputBinding;

// The shapes of all the inputs, whose dtypes and ranks must be right. The empty optionals get small
// sizes that meet the flags, or as many flags as can be met, so the caller must check them.
absl::StatusOr<std::vector<Shape>> ChooseAbsentDims(const Graph& graph, const DomainFlags& flags,
                                                    const DTypeChoice& dtypes, Device& device,
                                                    const InputBinding& binding);

}  // namespace shapeproof
