#include "engine/contract/derive/input_views.h"

#include <algorithm>

#include "engine/contract/guard/element_scan.h"
#include "engine/prove/verify/value_kind.h"
#include "ops/tosa/target.h"

namespace shapeproof {

InputViews::InputViews(const Graph& graph, const Analysis& analysis)
    : graph_(graph), analysis_(analysis) {
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (analysis.nodes[i].complete) makers_[graph.nodes[i].outputs[0]] = i;
  }
}

bool InputViews::KeepsValues(const Node& cast) const {
  const TensorInfo& from = analysis_.values[cast.inputs[0]];
  const DType to = analysis_.values[cast.outputs[0]].dtype;
  return IsIntegral(from.dtype) && IsIntegral(to) &&
         Hull(from.bounds().low.range(), from.bounds().high.range()).Within(RangeOf(to));
}

std::optional<ContractFile::Slice> InputViews::SliceOf(const Node& gather) const {
  const std::optional<StoredTensor>& indices = graph_.values[gather.inputs[1]].constant;
  if (!indices || ElementCount(indices->shape) != 1) return std::nullopt;
  const Exprs& shape = *analysis_.values[gather.inputs[0]].shape;
  auto axis = AttributeOr<int64_t>(gather.attributes, "axis", 0);
  if (axis < 0) axis += std::ssize(shape);
  const Expr written = analysis_.values[gather.inputs[1]].bounds().low;
  const std::optional<Wide> index = Select(written < 0, written + shape[axis], written).constant();
  if (!index || *index < 0) return std::nullopt;
  return ContractFile::Slice{axis, static_cast<int64_t>(*index)};
}

std::optional<InputView> InputViews::Of(ValueId id) const {
  InputView view;
  for (; makers_.contains(id); id = graph_.nodes[makers_.at(id)].inputs[0]) {
    const Node& node = graph_.nodes[makers_.at(id)];
    if (!node.domain.empty() && node.domain != tosa::kDomain) return std::nullopt;
    if (node.op == "Identity" || (node.op == "Cast" && KeepsValues(node))) continue;
    // Below a slice, axes must stay as they are.
    if (view.slice) return std::nullopt;
    if (node.op == "Transpose") {
      view.in_order = false;
    } else if (node.op == "Gather" && SliceOf(node)) {
      view.slice = SliceOf(node);
    } else if (!analysis_.nodes[makers_.at(id)].rule->is_view()) {
      return std::nullopt;
    }
  }
  const TensorInfo& source = analysis_.values[id];
  if (std::count(graph_.inputs.begin(), graph_.inputs.end(), id) == 0 || IsContainer(source) ||
      !IsScannableInteger(source.dtype)) {
    return std::nullopt;
  }
  view.input = id;
  return view;
}

}  // namespace shapeproof
