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

// Moves `own_nodes`, which are the main graph's, to `nodes`, with guards among them and in their
// bodies. `chain` writes to `nodes`. No node may be a call of a function.
absl::Status GuardNodes(const InnerChecks& checks, std::vector<EditableNode> own_nodes,
                        std::vector<EditableNode>& nodes, GuardChain& chain);

}  // namespace shapeproof
