#include "engine/prove/verify/split.h"

#include <algorithm>

#include "engine/prove/verify/stand_in.h"
#include "ops/control_flow.h"

namespace shapeproof {

bool SplitsTheAnalysis(const Node& node, const Analysis& analysis) {
  const auto type_of = [&](ValueId id) -> const TensorInfo& { return analysis.values[id]; };
  if (!AxesThatMayVanish(node, type_of).empty()) return true;
  if (!IsBranch(node.domain, node.op, node.opset) || node.bodies.size() != 2) return false;
  const std::vector<ValueId>& yes = node.bodies.begin()->second.outputs;
  const std::vector<ValueId>& no = node.bodies.rbegin()->second.outputs;
  return !std::ranges::equal(yes, no, [&](ValueId a, ValueId b) {
    const std::optional<Exprs>& one = analysis.values[a].shape;
    const std::optional<Exprs>& other = analysis.values[b].shape;
    return !one || !other || one->size() == other->size();
  });
}

}  // namespace shapeproof
