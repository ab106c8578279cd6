#include "engine/backends/portable/movement.h"

#include <algorithm>
#include <cstring>

namespace shapeproof {
namespace {

// A strided window on a tensor.
struct View {
  void* data;
  Strides strides;
};

View ViewOf(const DeviceTensor& tensor, Strides strides, int64_t offset = 0) {
  return {Elements<char>(tensor) + offset * ElementBytes(tensor.dtype), std::move(strides)};
}

View Whole(const DeviceTensor& tensor) { return ViewOf(tensor, DenseStrides(tensor.shape)); }

// Copies as many elements as `part` has.
CopyFunctor Copy(const DeviceTensor& part, View source, View target) {
  return {Layout<2>::Of(part.shape, {std::move(source.strides), std::move(target.strides)}),
          source.data, target.data, ElementBytes(part.dtype)};
}

}  // namespace

CopyFunctor PlanExpand(const KernelCall& call) {
  return BroadcastCopy(call.inputs[0], call.outputs[0]);
}

CopyFunctor PlanBitCast(const KernelCall& call) {
  const DeviceTensor& in = call.inputs[0];
  const int64_t bytes = CeilDiv(ElementCount(in.shape) * BitWidth(in.dtype), 8);
  return {Layout<2>::Of({bytes}, {Strides{1}, Strides{1}}), in.data, call.outputs[0].data, 1};
}

CopyFunctor PlanTranspose(const KernelCall& call) {
  const Strides dense = DenseStrides(call.inputs[0].shape);
  Strides strides;
  for (const int64_t axis : ListParam(call, "perm")) strides.push_back(dense[axis]);
  return Copy(call.outputs[0], ViewOf(call.inputs[0], strides), Whole(call.outputs[0]));
}

CopyFunctor PlanSlice(const KernelCall& call) {
  const DeviceTensor& output = call.outputs[0];
  Strides strides = DenseStrides(call.inputs[0].shape);
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    offset += ListParam(call, "starts")[axis] * strides[axis];
    // A step that is never taken may be large enough to overflow.
    if (output.shape[axis] > 1) strides[axis] *= ListParam(call, "steps")[axis];
  }
  return Copy(output, ViewOf(call.inputs[0], strides, offset), Whole(output));
}

// DepthToSpace and SpaceToDepth both walk the axes
// [image, channel, row, row in block, column, column in block].
CopyFunctor PlanBlocks(const KernelCall& call, const NodeAttributes& attributes) {
  const DeviceTensor &in = call.inputs[0], &out = call.outputs[0];
  const bool to_space = out.shape[1] < in.shape[1],
             channels_first = attributes.Text("mode") == "CRD";
  const Shape& deep = (to_space ? in : out).shape;
  const int64_t channels = (to_space ? out : in).shape[1];
  const int64_t block = (to_space ? out : in).shape[2] / deep[2], plane = deep[2] * deep[3];
  const Dims dims = {deep[0], channels, deep[2], block, deep[3], block};
  const int64_t channel_step = channels_first ? block * block * plane : plane;
  const int64_t block_step = channels_first ? plane : channels * plane;
  std::array<Strides, 2> strides = {
      Strides{deep[1] * plane, channel_step, deep[3], block * block_step, 1, block_step},
      DenseStrides(dims)};
  if (!to_space) std::swap(strides[0], strides[1]);
  Dims order = dims;
  // The longer axis goes innermost.
  for (Dims* list : {&order, &strides[0], &strides[1]}) std::swap((*list)[4], (*list)[5]);
  return {Layout<2>::Of(order, strides), in.data, out.data, ElementBytes(in.dtype)};
}

CopyFunctor BroadcastCopy(const DeviceTensor& source, const DeviceTensor& target) {
  return Copy(target, ViewOf(source, BroadcastStrides(source.shape, target.shape.size())),
              Whole(target));
}

CopyFunctor JoinCopy(const DeviceTensor& part, const DeviceTensor& whole, int64_t axis,
                     int64_t start, bool splits) {
  const Strides strides = DenseStrides(whole.shape);
  const View place = ViewOf(whole, strides, start * strides[axis]);
  return splits ? Copy(part, place, Whole(part)) : Copy(part, Whole(part), place);
}

absl::StatusOr<std::array<uint64_t, 2>> FillValue(const KernelRequest& request) {
  std::array<uint64_t, 2> value{};
  if (const auto* stored = AttributesOf(request).Find<StoredTensor>("value")) {
    SP_ASSIGN_OR_RETURN(const Tensor tensor, stored->load());
    const size_t bytes = std::min(tensor.bytes(), sizeof(value));
    if (bytes > 0) std::memcpy(value.data(), tensor.data.get(), bytes);
    const int bits = BitWidth(tensor.dtype);
    if (bits > 0 && bits < 8) value[0] = value[0] % (1U << bits) * (255 / ((1U << bits) - 1));
  }
  return value;
}

}  // namespace shapeproof
