#pragma once

#include <vector>

#include "engine/graph/graph.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// A warning for the file's IR version, and for each opset of a known domain, that is newer than the
// rules. It may give a meaning to parts of the file that are no node, or that the reader skips.
std::vector<Finding> WarningsOfNewerVersions(const Graph& graph);

}  // namespace shapeproof
