// Each branch is analyzed under its condition, and what they give is joined.

#include <utility>

#include "engine/prove/verify/control/cases.h"
#include "engine/prove/verify/control/control_node.h"

namespace shapeproof {

std::optional<Results> VisitBranch(ControlNode& at, const RestOfGraph& rest) {
  const Node& node = at.node;
  SymbolicState& state = at.state;
  AbstractValues passed;
  for (size_t i = 1; i < node.inputs.size(); ++i) passed.push_back(state[node.inputs[i]]);
  const Subgraph* then_body = at.signature.first_body;
  const Subgraph* else_body = at.signature.second_body;
  std::optional<Expr> condition = at.Scalar(0, DType::kBool, 0);
  if (!condition) return std::nullopt;
  // A typed body is visited even if it cannot be taken.
  if (at.flow.is_typed && (state.Implies(*condition == 0) || state.Implies(*condition != 0))) {
    condition = state.NewSymbol(node.name + ".taken", 0, 1, true);
  }
  const Cond taken = *condition != 0;
  const bool by_contents = state.judge.data_symbols().ContentsDecide(*condition);
  const auto visit_branch = [&](const Subgraph& branch) {
    Results values = at.VisitBody(branch, passed);
    at.RequireDeclaredTypes(node.outputs, values);
    return values;
  };
  const bool was_typed = std::exchange(state.in_typed_body, at.flow.is_typed);
  const Results yes = state.Under(taken, [&] { return visit_branch(*then_body); });
  const Results no = state.Under(!taken, [&] { return visit_branch(*else_body); });
  state.in_typed_body = was_typed;
  if (!at.flow.is_typed && yes.has_value() != no.has_value()) {
    at.WarnIfSkippedBodyFails(yes ? !taken : taken,
                              [&] { return visit_branch(yes ? *else_body : *then_body); });
  }
  if (at.flow.is_typed && yes && no) at.WarnIfShapesDiffer(*yes, *no);
  state.stuck |= !yes && !no;
  bool ranks_differ = false;
  for (size_t i = 0; yes && no && i < yes->size() && !state.stuck; ++i) {
    const TensorInfo& a = (*yes)[i].tensor;
    const TensorInfo& b = (*no)[i].tensor;
    at.RequireSameType(a, b, control::BranchesAgree(node, i, a, b));
    ranks_differ |= a.shape && b.shape && a.shape->size() != b.shape->size();
  }
  if (state.stuck) return std::nullopt;
  if (!ranks_differ) {
    at.analyzer.Define(node, *JoinCases(taken, by_contents, yes, no));
    return std::nullopt;
  }
  return VisitRestTwice(
      at.analyzer, taken, by_contents, rest, &node,
      [&](bool is_taken, bool /*is_alone*/) { at.analyzer.Define(node, is_taken ? *yes : *no); });
}

}  // namespace shapeproof
