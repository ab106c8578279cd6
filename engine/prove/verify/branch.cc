// Each branch is walked under its condition, and what they give is joined.

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/value_kind.h"
#include "engine/prove/verify/walker.h"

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
std::optional<Knowns> Join(const Cond& taken, bool by_contents, const std::optional<Knowns>& a,
                           const std::optional<Knowns>& b) {
  if (!a || !b) return a ? a : b;
  Knowns joined;
  for (size_t i = 0; i < a->size(); ++i) {
    joined.push_back({JoinTensors(taken, (*a)[i].tensor, (*b)[i].tensor),
                      by_contents || (*a)[i].from_contents || (*b)[i].from_contents});
  }
  return joined;
}

void AppendOutputs(absl::Span<const Node> nodes, std::vector<ValueId>& ids) {
  for (const Node& node : nodes) {
    std::copy_if(node.outputs.begin(), node.outputs.end(), std::back_inserter(ids),
                 [](ValueId id) { return id != kNoValue; });
    for (const auto& [name, body] : node.bodies) {
      ids.insert(ids.end(), body.inputs.begin(), body.inputs.end());
      AppendOutputs(body.nodes, ids);
    }
  }
}

}  // namespace

void Walker::WarnIfSkippedBodyFails(const Node& node, const Cond& runs,
                                    const std::function<std::optional<Knowns>()>& walk) {
  if (!options_.gives_verdict) return;
  if (guessing_ || stuck_ || options_.survey != nullptr || !judge_.prover().Implies(!runs)) return;
  std::vector<ValueId> ids;
  AppendOutputs(absl::MakeConstSpan(&node, 1), ids);
  std::vector<TensorInfo> values;
  values.reserve(ids.size());
  for (const ValueId id : ids) values.push_back(analysis_.values[id]);
  const auto before = std::tuple(judge_, *result_, analysis_.element_symbols, visits_left_);
  bool fails = false;
  guessing_ = true;
  judge_.Enter(true);
  InScope([&] {
    walk();
    fails = stuck_;
    return std::nullopt;
  });
  guessing_ = false;
  std::tie(judge_, *result_, analysis_.element_symbols, visits_left_) = before;
  for (size_t i = 0; i < ids.size(); ++i) analysis_.values[ids[i]] = std::move(values[i]);
  if (!fails) return;
  Warn(node, "skipped_body",
       {"a body that never runs has a fault; ONNX Runtime refuses the model if its shape inference "
        "finds it",
        {}});
}

std::optional<std::optional<Knowns>> Walker::VisitBranch(const Node& node, const ControlFlow& flow,
                                                         absl::Span<const Node> rest,
                                                         const std::vector<ValueId>& outputs) {
  const bool one_input = node.inputs.size() == 1 && node.inputs[0] != kNoValue;
  if (!Require(node, "signature", flow.is_typed || one_input, {"it takes one input", {}}))
    return std::nullopt;
  Knowns passed;
  for (size_t i = 1; i < node.inputs.size(); ++i) passed.push_back(known_[node.inputs[i]]);
  const auto body = [&](const char* name) {
    return stuck_ ? nullptr : Body(node, name, passed.size(), node.outputs.size());
  };
  const Subgraph* then_body = body(flow.first_body);
  const Subgraph* else_body = body(flow.second_body);
  std::optional<Expr> condition = stuck_ ? std::nullopt : Scalar(node, 0, DType::kBool, 0);
  if (!condition) return std::nullopt;
  // A typed body is walked even if it cannot be taken.
  if (flow.is_typed &&
      (judge_.prover().Implies(*condition == 0) || judge_.prover().Implies(*condition != 0))) {
    condition = Hidden(node.name + ".taken", 0, 1, true);
  }
  const Cond taken = *condition != 0;
  const bool by_contents = judge_.hidden().ContentsDecide(*condition);
  const auto under = [&](const Cond& guard, const std::function<std::optional<Knowns>()>& walk) {
    judge_.Enter(guard);
    return InScope(walk);
  };
  const auto walk_branch = [&](const Subgraph& branch) {
    std::optional<Knowns> values = WalkBody(node, branch, passed);
    BindAll(node, node.outputs, values);
    return values;
  };
  const bool was_typed = std::exchange(in_typed_body_, flow.is_typed);
  const std::optional<Knowns> yes = under(taken, [&] { return walk_branch(*then_body); });
  const std::optional<Knowns> no = under(!taken, [&] { return walk_branch(*else_body); });
  in_typed_body_ = was_typed;
  if (!flow.is_typed && yes.has_value() != no.has_value()) {
    WarnIfSkippedBodyFails(node, yes ? !taken : taken,
                           [&] { return walk_branch(yes ? *else_body : *then_body); });
  }
  if (flow.is_typed && yes && no) WarnIfShapesDiffer(node, *yes, *no);
  stuck_ |= !yes && !no;
  bool ranks_differ = false;
  for (size_t i = 0; yes && no && i < yes->size() && !stuck_; ++i) {
    const TensorInfo& a = (*yes)[i].tensor;
    const TensorInfo& b = (*no)[i].tensor;
    RequireSameType(node, a, b,
                    absl::StrCat("output ", i, " is {} in one branch and {} in the other"));
    ranks_differ |= a.shape && b.shape && a.shape->size() != b.shape->size();
  }
  if (stuck_) return std::nullopt;
  if (!ranks_differ) {
    Define(node, *Join(taken, by_contents, yes, no));
    return std::nullopt;
  }
  // No formula gives a rank, so the rest of the graph is walked once for each branch.
  std::vector<ValueId> wanted = outputs;
  AppendOutputs(absl::MakeConstSpan(&node, 1), wanted);
  AppendOutputs(rest, wanted);
  const auto finish = [&](const Cond& guard, const Knowns& values) {
    return under(guard, [&] {
      Define(node, values);
      return Walk(rest, wanted);
    });
  };
  const std::optional<Knowns> after_yes = finish(taken, *yes);
  std::optional<Knowns> joined = Join(taken, by_contents, after_yes, finish(!taken, *no));
  stuck_ |= !joined;
  if (!joined) return joined;
  for (size_t i = 0; i < wanted.size(); ++i) {
    known_[wanted[i]] = (*joined)[i];
    analysis_.values[wanted[i]] = (*joined)[i].tensor;
  }
  joined->resize(outputs.size());
  return joined;
}

}  // namespace shapeproof
