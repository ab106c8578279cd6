#include "ops/ragged/route.h"

#include <algorithm>

#include "base/status_macros.h"
#include "ops/types/ragged.h"

namespace shapeproof::ragged {
namespace {

bool Has(const Ints& axes, int64_t axis) { return std::ranges::count(axes, axis) > 0; }

Axes AfterRemoving(const Ints& removed, const Axes& axes) {
  const auto moved = [&](int64_t axis) {
    return axis - std::ranges::count_if(removed, [&](int64_t other) { return other < axis; });
  };
  return {moved(axes.component), moved(axes.ragged)};
}

// `inserted` are sorted places in the result.
Axes AfterInserting(const Ints& inserted, Axes axes) {
  for (const int64_t place : inserted) {
    axes.component += place <= axes.component ? 1 : 0;
    axes.ragged += place <= axes.ragged ? 1 : 0;
  }
  return axes;
}

Route Transposed(const Ints& perm, const Axes& axes) {
  const auto place = [&](int64_t axis) { return std::ranges::find(perm, axis) - perm.begin(); };
  if (place(axes.component) > place(axes.ragged)) {
    return {"it would put the ragged axis before its component axis"};
  }
  return {.output = Axes{place(axes.component), place(axes.ragged)}};
}

Route Reduced(const Ints& over, const Axes& axes, bool keeps_rank, bool keeps_shape) {
  if (Has(over, axes.component) && !Has(over, axes.ragged)) {
    return {"it works across the component axis of a ragged tensor, but not its ragged axis"};
  }
  if (Has(over, axes.ragged) && !keeps_shape) return {};
  return {.output = keeps_rank ? axes : AfterRemoving(over, axes)};
}

// The axes that the operator names, sorted.
absl::StatusOr<Ints> NamedAxes(RaggedUse use, const Instance& instance, int64_t rank) {
  const auto& params = instance.params;
  const char* name = use == RaggedUse::kTranspose ? "perm" : "axes";
  Ints axes;
  if (!Unpack(params.at(params.contains(name) ? name : "axis"), axes).ok()) {
    return NotKnownYet("which axes of a ragged tensor it works on");
  }
  const bool from_axis_on = use == RaggedUse::kNorm && !params.contains(name);
  while (from_axis_on && axes.back() + 1 < rank) axes.push_back(axes.back() + 1);
  return axes;
}

}  // namespace

absl::StatusOr<Route> RouteOf(RaggedUse use, const Operands& operands, const TensorInfo& x,
                              const Instance& instance) {
  using enum RaggedUse;
  const Axes axes = {x.ragged->component_axis, x.ragged->axis};
  const int64_t rank = std::ssize(*x.shape), output_rank = std::ssize(*instance.outputs[0].shape);
  if (use == kUnary || use == kBroadcast || use == kMatMul) {
    // A vector has no row or column axis to give to a product.
    const auto is_vector = [](const TensorInfo* operand) { return operand->shape->size() == 1; };
    const bool shorter = use == kMatMul && std::ranges::any_of(operands.inputs, is_vector);
    const int64_t shift = output_rank - rank + (shorter ? 1 : 0);
    return Route{.output = Axes{axes.component + shift, axes.ragged + shift}};
  }
  SP_ASSIGN_OR_RETURN(const Ints named, NamedAxes(use, instance, rank));
  const bool dense_only = !Has(named, axes.component) && !Has(named, axes.ragged);
  switch (use) {
    case kTranspose:
      return Transposed(named, axes);
    case kUnsqueeze:
      return Route{.output = AfterInserting(named, axes)};
    case kSqueeze:
      if (dense_only) return Route{.output = AfterRemoving(named, axes)};
      return Route{"neither a ragged axis nor its component axis can be squeezed"};
    case kNorm:
      if (dense_only) return Route{.output = axes};
      return Route{"it would normalise across a ragged axis or its component axis"};
    case kReduction:
    case kSoftmax:
      return Reduced(named, axes, output_rank == rank, use == kSoftmax);
    default:
      if (named[0] != axes.ragged) return Route{"it gathers only along the ragged axis"};
      return Route{.output = operands.inputs[1]->ragged ? std::optional(axes) : std::nullopt};
  }
}

}  // namespace shapeproof::ragged
