#pragma once

#include <optional>

#include "engine/graph/graph.h"
#include "engine/prove/verify/analysis.h"
#include "ops/tosa/target.h"

namespace shapeproof {

// The fewest TOSA profiles and extensions that meet every rule. Empty unless the graph is TOSA,
// was checked with all of them on, and can run.
std::optional<tosa::Features> LeastTarget(const Graph& graph, const Analysis& analysis);

}  // namespace shapeproof
