// Each branch is analyzed under its condition, and what they give is joined.

#include <utility>

#include "engine/prove/verify/control/control_node.h"
#include "engine/prove/verify/value_kind.h"

namespace shapeproof {
namespace {

// A dim that the branches agree on stays as it is; any other becomes a select.
std::optional<Exprs> JoinLists(const Cond& taken, const std::optional<Exprs>& a,
                               const std::optional<Exprs>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Exprs joined;
  for (size_t i = 0; i < a->size(); ++i) joined.push_back(Select(taken, (*a)[i], (*b)[i]));
  return joined;
}

bool HoldsNothing(const TensorInfo& value) {
  return (value.has_value && value.has_value->IsFalse()) || (value.length && value.length->Is(0));
}

TensorInfo JoinTensors(const Cond& taken, const TensorInfo& a, const TensorInfo& b) {
  const DType dtype = a.dtype == b.dtype ? a.dtype : DType::kUnknown;
  if (!HasKnownKind(a) || !HasKnownKind(b)) return {dtype};
  TensorInfo joined = {dtype, HoldsNothing(a)   ? b.shape
                              : HoldsNothing(b) ? a.shape
                                                : JoinLists(taken, a.shape, b.shape)};
  if (a.length || b.length) {
    joined.length = Select(taken, a.length.value_or(0), b.length.value_or(0));
  }
  if (a.has_value || b.has_value) {
    joined.has_value =
        (taken && a.has_value.value_or(true)) || (!taken && b.has_value.value_or(true));
  }
  if (IsContainer(joined) || !joined.shape || !IsIntegral(joined.dtype)) return joined;
  const Bounds first = a.bounds();
  const Bounds second = b.bounds();
  joined.contents.bounds = {Select(taken, first.low, second.low),
                            Select(taken, first.high, second.high),
                            first.attained && second.attained};
  if (joined.TrackableShape()) {
    joined.contents.elements = JoinLists(taken, a.contents.elements, b.contents.elements);
  }
  return joined;
}

// Either side is empty if no input gets through it.
Results Join(const Cond& taken, bool by_contents, const Results& a, const Results& b) {
  if (!a || !b) return a ? a : b;
  AbstractValues joined;
  for (size_t i = 0; i < a->size(); ++i) {
    joined.push_back({JoinTensors(taken, (*a)[i].tensor, (*b)[i].tensor),
                      by_contents || (*a)[i].from_contents || (*b)[i].from_contents});
  }
  return joined;
}

}  // namespace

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
    at.analyzer.Define(node, *Join(taken, by_contents, yes, no));
    return std::nullopt;
  }
  // No formula gives a rank, so the rest of the graph is visited once for each branch.
  std::vector<ValueId> wanted = rest.outputs;
  AppendDefined(absl::MakeConstSpan(&node, 1), wanted);
  AppendDefined(rest.nodes, wanted);
  const auto finish = [&](const Cond& guard, const AbstractValues& values) {
    return state.Under(guard, [&] {
      at.analyzer.Define(node, values);
      return at.analyzer.Visit(rest.nodes, wanted);
    });
  };
  const Results after_yes = finish(taken, *yes);
  Results joined = Join(taken, by_contents, after_yes, finish(!taken, *no));
  state.stuck |= !joined;
  if (!joined) return joined;
  for (size_t i = 0; i < wanted.size(); ++i) state.Set(wanted[i], (*joined)[i]);
  joined->resize(rest.outputs.size());
  return joined;
}

}  // namespace shapeproof
