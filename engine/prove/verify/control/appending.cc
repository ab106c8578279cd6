#include "engine/prove/verify/control/appending.h"

#include <algorithm>

#include "engine/prove/verify/control/invariant.h"

namespace shapeproof {

std::optional<DataLineage::Pieces> AppendedPieces(ControlNode& at, size_t place,
                                                  const Expr& iteration) {
  const Subgraph& body = *at.signature.first_body;
  const std::optional<Expr>& length =
      at.state[at.node.inputs[control::kLoopControls + place]].tensor.length;
  if (!length || !length->Is(0)) return std::nullopt;
  const auto insert = std::ranges::find_if(body.nodes, [&](const Node& node) {
    return node.domain.empty() && node.op == "SequenceInsert" && node.inputs.size() >= 2 &&
           node.inputs[0] == body.inputs[control::kLoopControls + place] &&
           node.inputs[1] != kNoValue && node.outputs == std::vector{body.outputs[1 + place]};
  });
  if (insert == body.nodes.end()) return std::nullopt;
  const std::optional<Exprs>& shape = at.state[insert->inputs[1]].tensor.shape;
  const auto varies = [&](const Expr& dim) { return IsLocal(dim, iteration, true); };
  if (!shape || std::ranges::count_if(*shape, varies) != 1) return std::nullopt;
  const auto size = std::ranges::find_if(*shape, varies);
  const Interval sizes = Intersect(size->range(), {0, kMaxElements});
  if (sizes.IsEmpty()) return std::nullopt;
  return DataLineage::Pieces{*shape, static_cast<size_t>(size - shape->begin()), sizes,
                             at.state.judge.data_symbols().ContentsDecide(*size)};
}

}  // namespace shapeproof
