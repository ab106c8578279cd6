#pragma once

#include <functional>
#include <vector>

#include "engine/prove/verify/analysis.h"
#include "ops/lang/instance.h"

namespace shapeproof {

// One fact about one value.
struct Place {
  enum class Aspect : uint8_t { kDim, kElement, kBounds, kDType, kRank };

  // For kBounds, the upper one. 0 for a dtype or a rank, and where `tensor` has no such place.
  Expr In(const TensorInfo& tensor) const;

  ValueId value = kNoValue;
  Aspect aspect = Aspect::kDType;
  size_t index = 0;
};

// The dims, elements and bounds of the node's inputs.
std::vector<Place> InputPlaces(const Node& node, const Analysis& analysis);

// The node's rule on its inputs as the analysis has them, but for one. Empty if it has no rule.
std::optional<Instance> Reapply(const Node& node, const Analysis& analysis,
                                ValueId replaced = kNoValue, const TensorInfo& replacement = {});

// The input places that the formulas which `read` picks out depend on. Each in turn is made a new
// symbol and the rule is applied again, so this knows no operator.
std::vector<Place> Dependencies(const Node& node, const Analysis& analysis,
                                const std::function<Exprs(const Instance&)>& read);

}  // namespace shapeproof
