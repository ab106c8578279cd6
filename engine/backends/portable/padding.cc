#include "engine/backends/portable/padding.h"

#include <algorithm>

#include "engine/backends/portable/layout.h"

namespace shapeproof {
namespace {

PadFunctor PadAround(const KernelCall& call, PadMode mode, absl::Span<const int64_t> before) {
  const DeviceTensor &in = call.inputs[0], &out = call.outputs[0];
  const Strides strides = DenseStrides(in.shape);
  PadFunctor functor = {
      {}, 0, mode, in.data, nullptr, {}, out.data, ElementCount(out.shape), ElementBytes(in.dtype)};
  bool previous_is_whole = false;
  for (size_t d = 0; d < strides.size(); ++d) {
    const int64_t dim = in.shape[d], size = out.shape[d];
    // Pads beyond these change nothing.
    const int64_t front =
        std::clamp(before[d], -dim, mode == PadMode::kConstant ? size : INT64_MAX);
    const int64_t cropped = std::max<int64_t>(-front, 0), added = std::max<int64_t>(front, 0);
    const bool whole = front == 0 && size == dim;
    if (ElementCount(in.shape) > 0) {
      functor.in = static_cast<const char*>(functor.in) + cropped * strides[d] * functor.bytes;
    }
    if (whole && previous_is_whole) {
      const int64_t merged = functor.axes[functor.rank - 1].size * dim;
      functor.axes[functor.rank - 1] = {merged, 0, merged, strides[d]};
    } else {
      functor.axes[functor.rank++] = {size, added, std::min(dim - cropped, size - added),
                                      strides[d]};
    }
    previous_is_whole = whole;
  }
  if (functor.rank == 0) functor.axes[functor.rank++] = {1, 0, 1, 1};
  return functor;
}

}  // namespace

PadFunctor PlanTile(const KernelCall& call) {
  return PadAround(call, PadMode::kWrap, Dims(call.inputs[0].shape.size(), 0));
}

PadFunctor PlanCenterCropPad(const KernelCall& call) {
  Dims before = DimsOf(call.outputs[0].shape);
  for (size_t d = 0; d < before.size(); ++d) before[d] = (before[d] - call.inputs[0].shape[d]) / 2;
  return PadAround(call, PadMode::kConstant, before);
}

PadFunctor PlanPad(const KernelCall& call, const NodeAttributes& attributes) {
  const auto mode = FindByName<PadMode>(
      attributes.Text("mode"),
      {{"edge", PadMode::kEdge}, {"reflect", PadMode::kReflect}, {"wrap", PadMode::kWrap}});
  PadFunctor functor =
      PadAround(call, mode.value_or(PadMode::kConstant), ListParam(call, "before"));
  functor.constant = OptionalElements<char>(call.inputs, 2);
  if (const auto* value = attributes.Find<float>("value")) {
    alignas(double) std::array<char, sizeof(double)> element{};
    StoreAs(call.inputs[0].dtype, element.data(), 0, *value);
    std::memcpy(functor.otherwise.data(), element.data(), element.size());
  }
  return functor;
}

}  // namespace shapeproof
