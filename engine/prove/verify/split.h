#pragma once

#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// Whether the node's branches differ in rank, so that the nodes after it were analyzed once for
// each. The checks and params that were left for those nodes hold only under one of the branches.
bool SplitsTheAnalysis(const Node& node, const Analysis& analysis);

}  // namespace shapeproof
