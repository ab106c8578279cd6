#include "engine/prove/verify/control/loop_warnings.h"

#include <algorithm>

namespace shapeproof {
namespace {

// Whether the body reads its condition for anything but the next one.
bool UsesCondition(const Subgraph& body) {
  const ValueId condition = body.inputs[1];
  const auto uses = [&](const Node& node) {
    return std::ranges::count(node.inputs, condition) > 0 &&
           node.outputs != std::vector{body.outputs[0]};
  };
  return std::ranges::any_of(body.nodes, uses) ||
         std::count(body.outputs.begin() + 1, body.outputs.end(), condition) > 0;
}

}  // namespace

std::optional<size_t> ConditionRank(const ControlNode& at) {
  const Node& node = at.node;
  if (node.inputs.size() < 2 || node.inputs[1] == kNoValue) return std::nullopt;
  const std::optional<Exprs>& shape = at.state[node.inputs[1]].tensor.shape;
  return shape ? std::optional(shape->size()) : std::nullopt;
}

void WarnOfControls(ControlNode& at) {
  const Subgraph& body = *at.signature.first_body;
  const TensorInfo& again = at.state.analysis.values[body.outputs[0]];
  const DeclaredType& condition = at.state.graph.values[body.inputs[1]].declared;
  const std::optional<size_t> given = ConditionRank(at);
  if (!at.state.graph.values[body.inputs[0]].declared.shape || (!condition.shape && !given)) {
    at.Warn("control_rank",
            {"ONNX Runtime needs the body to declare the shapes of its counter and condition", {}});
  } else if (condition.shape && given && condition.shape->size() != *given) {
    at.Warn("control_rank",
            {"the condition has rank {} and the body declares rank {}, which ONNX Runtime refuses",
             {Expr(*given), Expr(condition.shape->size())}});
  } else if (again.shape && UsesCondition(body) &&
             again.shape->size() != control::ControlShape(condition, given.value_or(0)).size()) {
    at.Warn(
        "control_rank",
        {"the body gives a condition of shape {}, which ONNX Runtime hands to the next iteration "
         "in place of the first one's",
         {*again.shape}});
  }
}

// ONNX Runtime goes by what is declared and what its shape inference finds, which may be less than
// the analysis knows.
void WarnOfEmptyStack(ControlNode& at, ValueId each, const Expr& trips) {
  const Value& value = at.state.graph.values[each];
  const std::optional<Exprs>& shape = at.state.analysis.values[each].shape;
  bool open = false;
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
    open |= !value.declared.shape ||
            ((*shape)[axis].constant() && !control::DeclaredSize(value.declared, axis));
  }
  if (!open || !at.warns() || at.state.Implies(trips > 0)) return;
  at.Warn(
      "no_iterations",
      {"after no iterations, ONNX Runtime may give this scan output another shape; declare {} as "
       "{} in the body",
       {value.name, *shape}});
}

}  // namespace shapeproof
