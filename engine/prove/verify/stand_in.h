#pragma once

// A rule sees formulas, and not the facts about them. Where it needs those, it is applied to a
// stand-in for its first input, whose dims show them.

#include <functional>
#include <optional>
#include <vector>

#include "engine/prove/verify/symbolic_state.h"

namespace shapeproof {

struct StandIn {
  TensorInfo input;
  // Turns the shape that the rule gives into that of the node's own output.
  std::function<void(Exprs& shape)> restore;
};

// Empty for most nodes.
std::optional<StandIn> StandInFor(SymbolicState& state, const Node& node);

// For a Squeeze with no axes: the axes of its input that may or may not be 1, by their ranges.
std::vector<size_t> AxesThatMayVanish(const Node& node,
                                      const std::function<const TensorInfo&(ValueId)>& type_of);
// A condition that the rank of the node's output depends on, and that the facts leave open.
std::optional<Cond> OpenCaseOfRank(SymbolicState& state, const Node& node);

}  // namespace shapeproof
