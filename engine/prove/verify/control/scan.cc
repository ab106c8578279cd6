// Scan and SequenceMap: loops over a known number of items, whose state keeps its shape.

#include <algorithm>

#include "engine/prove/verify/control/invariant.h"
#include "engine/prove/verify/control/stacking.h"
#include "ops/shapes/axes.h"

namespace shapeproof {
namespace {

// Any one slice of `whole`, without the first `skipped` axes and then without `axis`, if given.
AbstractValue SliceOf(const AbstractValue& whole, int64_t skipped, std::optional<int64_t> axis) {
  Exprs shape = Part(*whole.tensor.shape, skipped, kMaxRank);
  if (axis) shape = RemoveAxes(shape, {*axis});
  AbstractValue slice = {{whole.tensor.dtype, shape}, whole.from_contents};
  if (const std::optional<Bounds>& bounds = whole.tensor.contents.bounds; bounds && axis) {
    slice.tensor.contents.bounds = {bounds->low, bounds->high};
  }
  return slice;
}

// Without a count, it has stopped the analysis or left the outputs unknown.
std::optional<Expr> RequireIterations(ControlNode& at, const control::Iterations& iterations,
                                      const char* id, const char* lost) {
  for (const Obligation& obligation : iterations.obligations) {
    if (!at.Require(obligation)) return std::nullopt;
  }
  if (iterations.count) return iterations.count;
  at.analyzer.GiveUp(at.node, ConstraintId(at.node, id), NotKnownYet(lost));
  at.analyzer.Define(at.node, {});
  return std::nullopt;
}

void WarnOfEmptyScan(ControlNode& at, const Expr& runs) {
  if (!at.warns()) return;
  if (!at.state.Implies(runs > 0)) {
    return at.Warn("nonempty",
                   {"ONNX Runtime cannot scan an empty axis, and its size is {}", {runs}});
  }
  const auto has_elements = [&](ValueId id) {
    return at.state.Implies(at.state[id].tensor.HasElements());
  };
  const std::vector<ValueId>& inputs = at.node.inputs;
  if (!std::all_of(inputs.end() - std::ssize(at.signature.input_axes), inputs.end(),
                   has_elements)) {
    at.Warn("nonempty", {"ONNX Runtime may crash when it scans an empty tensor", {}});
  }
}

void RequireSameState(ControlNode& at, const TensorInfo& before, const TensorInfo& after) {
  if (!at.RequireSameType(before, after, control::KeepsType(at.node, before, after, false))) return;
  if (!after.shape) return at.GiveUpOnLost("state_shape", "the shape of a state");
  at.Require(control::KeepsShape(at.node, before, after));
}

}  // namespace

void VisitScan(ControlNode& at) {
  const Node& node = at.node;
  SymbolicState& state = at.state;
  const control::Signature& signature = at.signature;
  const size_t batched = signature.batched ? 1 : 0;
  const size_t states = signature.carried;
  if (signature.batched && node.inputs[0] != kNoValue) {
    at.analyzer.GiveUp(node, "Scan.extent",
                       absl::UnimplementedError("there is no rule for sequence_lens"));
    return at.analyzer.Define(node, {});
  }
  const std::optional<Expr> trips =
      RequireIterations(at, control::ScanIterations(node, signature, state.OperandsOf(node).inputs),
                        "extent", "an input's shape");
  if (!trips) return;
  AbstractValues inputs;
  for (size_t i = 0; batched + i < node.inputs.size(); ++i) {
    const auto axis = i < states ? std::nullopt : std::optional(signature.input_axes[i - states]);
    inputs.push_back(SliceOf(state[node.inputs[batched + i]], batched, axis));
  }
  // A state's elements come from every input, sooner or later.
  for (size_t i = 0; i < states; ++i) inputs[i].from_contents = state.ReadsContents(node);

  const Exprs batch = Part(*state[node.inputs[batched]].tensor.shape, 0, batched);
  const Expr iteration = state.analysis.pool->Symbol(node.name + ".iteration", {0, kMaxElements});
  const Expr runs = batch.empty() ? *trips : Select(batch[0] > 0, *trips, 0);
  WarnOfEmptyScan(at, runs);
  const Results results = VisitIterations(at, iteration, runs, node.outputs.size() > states, [&] {
    Results next = at.VisitBody(*signature.first_body, inputs);
    for (size_t i = 0; next && i < next->size() && !state.stuck; ++i) {
      AbstractValue& result = (*next)[i];
      if (i < states) RequireSameState(at, inputs[i].tensor, result.tensor);
      result = i < states ? inputs[i] : Stacked(at, result, iteration, *trips);
    }
    return state.stuck ? std::nullopt : next;
  });
  for (size_t i = 0; i < node.outputs.size() && !state.stuck; ++i) {
    AbstractValue output = results ? (*results)[i] : i < states ? inputs[i] : AbstractValue();
    if (std::optional<Exprs>& shape = output.tensor.shape) {
      if (i >= states) {
        const int64_t axis = signature.output_axes[i - states];
        if (!at.Require(control::HasOutputAxis(node, i, shape->size(), axis))) return;
        std::rotate(shape->begin(), shape->begin() + 1,
                    shape->begin() + 1 + NormalAxis(axis, shape->size()));
      }
      shape = Join(batch, *shape);
    }
    DefineStacked(at, i, std::move(output), iteration);
  }
}

void VisitSequenceMap(ControlNode& at) {
  const Node& node = at.node;
  SymbolicState& state = at.state;
  const std::optional<Expr> length =
      RequireIterations(at, control::MapIterations(node, state.OperandsOf(node).inputs), "length",
                        "the length of an input");
  if (!length) return;
  AbstractValues inputs;
  for (const ValueId id : node.inputs) {
    const auto& [tensor, from_contents] = state[id];
    inputs.push_back(
        {tensor.length ? TensorInfo{tensor.dtype, tensor.shape} : tensor, from_contents});
  }
  const Expr iteration = state.analysis.pool->Symbol(node.name + ".iteration", {0, kMaxElements});
  const Results results = VisitIterations(at, iteration, *length, true, [&] {
    Results items = at.VisitBody(*at.signature.first_body, inputs);
    const auto is_tensor = [&](const AbstractValue& item) {
      return at.Require(control::IsMappedItem(node, item.tensor));
    };
    return items && std::ranges::all_of(*items, is_tensor) ? items : std::nullopt;
  });
  const auto local = [&](const Expr& dim) { return IsLocal(dim, iteration, true); };
  for (size_t i = 0; i < node.outputs.size() && !state.stuck; ++i) {
    const AbstractValue each = results ? (*results)[i] : AbstractValue();
    TensorInfo sequence = {
        .dtype = each.tensor.dtype, .shape = each.tensor.shape, .length = length};
    if (sequence.shape && std::any_of(sequence.shape->begin(), sequence.shape->end(), local)) {
      sequence.shape.reset();
    }
    at.analyzer.Define(node, node.outputs[i], {sequence, each.from_contents});
  }
}

}  // namespace shapeproof
