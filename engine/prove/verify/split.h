#pragma once

#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// Whether the node may give tensors of different ranks, so that the nodes after it were analyzed
// once for each. The checks and params that were left for those nodes hold only in one case.
bool SplitsTheAnalysis(const Node& node, const Analysis& analysis);

}  // namespace shapeproof
