#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// How the running model gets the value of a symbol.
struct Reading {
  enum class Kind : uint8_t { kDim, kElement, kRank, kLength, kHasValue };

  Kind kind = Kind::kDim;
  ValueId value = kNoValue;
  int64_t place = 0;  // The axis, or the element's row-major position.
};
using Readings = std::unordered_map<const ExprNode*, Reading>;

// A check that is made just before its node, on the node's own inputs.
struct NodeCheck {
  // All that it has a Reading of, and the tensor of `elements`.
  std::vector<ValueId> Reads(const Readings& readings) const;

  std::string name;
  Cond condition = true;
  std::optional<ElementCondition> elements = {};  // If set, it stands in place of `condition`.
  ValueId tensor = kNoValue;                      // Which has those elements.
};

struct NodeChecks {
  std::vector<NodeCheck> checks;
  std::vector<const Decided*> missed;  // Those that no check stands for.
};

// Applies the node's rule afresh, to symbols that can be read off its inputs, and keeps the
// constraints that `unproved` belong to. The result is right in any branch or iteration, and
// whatever made those inputs. `after_split` is as SplitsTheAnalysis says of an earlier node.
NodeChecks MakeNodeChecks(const Node& node, const std::vector<const Decided*>& unproved,
                          bool after_split, const Graph& graph, const Analysis& analysis,
                          Readings& readings);

}  // namespace shapeproof
