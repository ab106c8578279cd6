#include "engine/rewrite/instrument/overridable.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

bool IsSmall(const StoredTensor& stored) {
  return ElementCount(stored.shape) <= kMaxTrackedElements;
}

bool MayBeRead(const StoredTensor& stored) {
  return IsIntegral(stored.dtype) || (IsSmall(stored) && PrecisionOf(stored.dtype) > 0);
}

}  // namespace

std::vector<ValueId> OverridableInitializers(const Graph& graph) {
  std::vector<ValueId> found;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const Value& value = graph.values[id];
    if (!value.overridable) continue;
    const Shape& shape = value.constant->shape;
    const bool is_fixed =
        value.declared.shape == std::vector<DeclaredDim>(shape.begin(), shape.end());
    if (!is_fixed || MayBeRead(*value.constant)) found.push_back(id);
  }
  return found;
}

Graph WithInputsFor(Graph graph, const std::vector<ValueId>& overridable,
                    const std::vector<ValueId>& pinned) {
  for (const ValueId id : overridable) {
    if (std::ranges::count(pinned, id) > 0) continue;
    Value& value = graph.values[id];
    value.declared.dtype = value.constant->dtype;
    if (!value.declared.shape) value.declared.shape.emplace(value.constant->shape.size(), "");
    value.constant.reset();
    graph.inputs.push_back(id);
  }
  return graph;
}

void RestoreDefaults(const Graph& original, Graph& graph) {
  for (const ValueId id : graph.inputs) graph.values[id] = original.values[id];
  graph.inputs = original.inputs;
}

std::vector<std::vector<ValueId>> WaysToPin(const Graph& graph,
                                            const std::vector<ValueId>& overridable) {
  std::vector<std::vector<ValueId>> ways(1);
  for (const bool floats_too : {false, true}) {
    std::vector<ValueId> pinned;
    for (const ValueId id : overridable) {
      const StoredTensor& stored = *graph.values[id].constant;
      if (IsSmall(stored) && MayBeRead(stored) && (floats_too || IsIntegral(stored.dtype))) {
        pinned.push_back(id);
      }
    }
    if (pinned != ways.back()) ways.push_back(std::move(pinned));
  }
  return ways;
}

absl::Status RequireStoredValue(ValueId id, GuardChain& chain) {
  const Value& value = chain.context().graph.values[id];
  SP_ASSIGN_OR_RETURN(const Tensor stored, value.constant->load());
  GuardModel& model = chain.context().model;
  FormulaWriter& formulas = chain.formulas();
  const ValueId copy =
      model.Constant(stored.dtype, stored.shape, stored.data.get(), stored.bytes());
  const bool integral = IsIntegral(stored.dtype);
  const ValueId was = formulas.Cast(copy, integral ? DType::kI64 : DType::kF64);
  const ValueId is = formulas.Cast(id, integral ? DType::kI64 : DType::kF64);
  const ValueId differs =
      integral ? model.Add("Not", {model.Add("Equal", {is, was})})
               : model.Add("Or", {model.Add("Less", {is, was}), model.Add("Less", {was, is})});
  chain.RequireNone(absl::StrCat("requires ", value.name, " to keep its stored value"),
                    formulas.Count(differs));
  return absl::OkStatus();
}

}  // namespace shapeproof
