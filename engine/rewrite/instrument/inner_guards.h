#pragma once

#include <map>
#include <set>
#include <vector>

#include "absl/status/status.h"
#include "engine/rewrite/instrument/guard_chain.h"

namespace shapeproof {

// The checks that cannot be made before the model starts.
struct InnerChecks {
  bool empty() const { return before.empty() && stacking.empty(); }

  std::map<const Node*, std::vector<NodeCheck>> before;
  // Loops whose scan outputs must have the same shape in every iteration.
  std::set<const Node*> stacking;
};

// Adds guards among the nodes of the main graph, whose chain this is, and in their bodies.
absl::Status GuardNodes(const InnerChecks& checks, GuardChain& chain);

}  // namespace shapeproof
