// Loops that the specification allows, and that ONNX Runtime refuses or runs otherwise.

#include <algorithm>

#include "engine/prove/verify/loop_shapes.h"
#include "engine/prove/verify/walker.h"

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

void Walker::Warn(const Node& node, const char* id, const Message& message) {
  Report(node, {Outcome::kWarning, "", "", ConstraintId(node, id), message.Text()});
}

std::optional<size_t> Walker::ConditionRank(const Node& node) const {
  if (node.inputs.size() < 2 || node.inputs[1] == kNoValue) return std::nullopt;
  const std::optional<Exprs>& shape = known_[node.inputs[1]].tensor.shape;
  return shape ? std::optional(shape->size()) : std::nullopt;
}

void Walker::WarnOfControls(const Node& node, const Subgraph& body, const TensorInfo& again) {
  const DeclaredType& condition = graph_.values[body.inputs[1]].declared;
  const std::optional<size_t> given = ConditionRank(node);
  if (!graph_.values[body.inputs[0]].declared.shape || (!condition.shape && !given)) {
    Warn(node, "control_rank",
         {"ONNX Runtime needs the body to declare the shapes of its counter and condition", {}});
  } else if (condition.shape && given && condition.shape->size() != *given) {
    Warn(node, "control_rank",
         {"the condition has rank {} and the body declares rank {}, which ONNX Runtime refuses",
          {Expr(*given), Expr(condition.shape->size())}});
  } else if (again.shape && UsesCondition(body) &&
             again.shape->size() != ControlShape(condition, given.value_or(0)).size()) {
    Warn(node, "control_rank",
         {"the body gives a condition of shape {}, which ONNX Runtime hands to the next iteration "
          "in place of the first one's",
          {*again.shape}});
  }
}

// ONNX Runtime goes by what is declared and what its shape inference finds, which may be less than
// the walk knows.
void Walker::WarnOfEmptyStack(const Node& node, ValueId each, const Expr& trips) {
  const Value& value = graph_.values[each];
  const std::optional<Exprs>& shape = analysis_.values[each].shape;
  bool open = false;
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
    open |=
        !value.declared.shape || ((*shape)[axis].constant() && !DeclaredSize(value.declared, axis));
  }
  if (!open || guessing_ || !options_.gives_verdict || judge_.prover().Implies(trips > 0)) return;
  Warn(node, "no_iterations",
       {"after no iterations, ONNX Runtime may give this scan output another shape; declare {} as "
        "{} in the body",
        {value.name, *shape}});
}

}  // namespace shapeproof
