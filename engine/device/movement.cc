#include "engine/device/movement.h"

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
CopyBody Copy(const DeviceTensor& part, View source, View target) {
  return {Layout<2>::Of(part.shape, {std::move(source.strides), std::move(target.strides)}),
          source.data, target.data, ElementBytes(part.dtype)};
}

std::vector<CopyBody> PlanExpand(const KernelCall& call) {
  return {BroadcastCopy(call.inputs[0], call.outputs[0])};
}

std::vector<CopyBody> PlanTranspose(const KernelCall& call) {
  const Strides dense = DenseStrides(call.inputs[0].shape);
  Strides strides;
  strides.reserve(dense.size());
  for (const int64_t axis : ListParam(call, "perm")) strides.push_back(dense[axis]);
  return {Copy(call.outputs[0], ViewOf(call.inputs[0], strides), Whole(call.outputs[0]))};
}

std::vector<CopyBody> PlanSlice(const KernelCall& call) {
  const DeviceTensor& output = call.outputs[0];
  Strides strides = DenseStrides(call.inputs[0].shape);
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    offset += ListParam(call, "starts")[axis] * strides[axis];
    // A step that is never taken may be large enough to overflow.
    if (output.shape[axis] > 1) strides[axis] *= ListParam(call, "steps")[axis];
  }
  return {Copy(output, ViewOf(call.inputs[0], strides, offset), Whole(output))};
}

// Copies from each of `parts` to its place along `axis` in `whole`.
std::vector<CopyBody> PlanJoin(const std::vector<DeviceTensor>& parts, const DeviceTensor& whole,
                               int64_t axis) {
  const Strides strides = DenseStrides(whole.shape);
  std::vector<CopyBody> copies;
  int64_t start = 0;
  for (const DeviceTensor& part : parts) {
    if (part.shape.empty()) continue;  // Left out.
    if (part.dtype != DType::kUnknown && ElementCount(part.shape) > 0) {
      copies.push_back(Copy(part, Whole(part), ViewOf(whole, strides, start * strides[axis])));
    }
    start += part.shape[axis];
  }
  return copies;
}

std::vector<CopyBody> PlanConcat(const KernelCall& call) {
  return PlanJoin(call.inputs, call.outputs[0], ScalarParam(call, "axis"));
}

// A Concat run backwards.
std::vector<CopyBody> PlanSplit(const KernelCall& call) {
  std::vector<CopyBody> copies = PlanJoin(call.outputs, call.inputs[0], ScalarParam(call, "axis"));
  for (CopyBody& copy : copies) {
    copy.target = const_cast<void*>(std::exchange(copy.source, copy.target));
    for (auto& strides : copy.layout.strides) std::swap(strides[0], strides[1]);
  }
  return copies;
}

}  // namespace

CopyBody BroadcastCopy(const DeviceTensor& source, const DeviceTensor& target) {
  return Copy(target, ViewOf(source, BroadcastStrides(source.shape, target.shape.size())),
              Whole(target));
}

CopyPlanner FindCopyPlanner(const std::string& op) {
  return FindByName<CopyPlanner>(op, {{"Expand", PlanExpand},
                                      {"Transpose", PlanTranspose},
                                      {"Slice", PlanSlice},
                                      {"Split", PlanSplit},
                                      {"Concat", PlanConcat}})
      .value_or(nullptr);
}

absl::StatusOr<std::array<uint64_t, 2>> FillValue(const KernelRequest& request) {
  std::array<uint64_t, 2> value{};
  if (const auto* stored = FindAttribute<StoredTensor>(AttributesOf(request), "value")) {
    SP_ASSIGN_OR_RETURN(const Tensor tensor, stored->load());
    const size_t bytes = std::min(tensor.bytes(), sizeof(value));
    if (bytes > 0) std::memcpy(value.data(), tensor.data.get(), bytes);
  }
  return value;
}

}  // namespace shapeproof
