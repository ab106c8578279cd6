#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// What the analysis found, by ValueId, in the form that a model file declares. Two dims get one
// name only if they are equal, and a number only if `general`, which is about every input, has it
// too. kFailedPrecondition for an invalid model.
absl::StatusOr<std::vector<DeclaredType>> InferredTypes(const Graph& graph,
                                                        const Analysis& analysis,
                                                        const Analysis& general);

}  // namespace shapeproof
