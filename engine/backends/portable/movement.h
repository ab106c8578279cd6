#pragma once

// Operators that only move elements. Each is one or more strided copies.

#include <array>
#include <cstdint>

#include "base/status_macros.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/kernel_table.h"
#include "engine/backends/portable/layout.h"

namespace shapeproof {

struct CopyFunctor {
  Layout<2> layout;  // Source, target.
  const void* source;
  void* target;
  int bytes;

  int64_t count() const { return layout.count; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    const auto at = layout.Locate(i);
    CopyElement(bytes, source, at[0], target, at[1]);
  }
};

struct FillFunctor {
  std::array<uint64_t, 2> value;  // Room for the widest element.
  void* target;
  int64_t size;
  int bytes;

  int64_t count() const { return size; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    CopyElement(bytes, value.data(), 0, target, i);
  }
};

CopyFunctor BroadcastCopy(const DeviceTensor& source, const DeviceTensor& target);

CopyFunctor PlanBitCast(const KernelCall& call);
CopyFunctor PlanBlocks(const KernelCall& call, const NodeAttributes& attributes);
CopyFunctor PlanExpand(const KernelCall& call);
CopyFunctor PlanSlice(const KernelCall& call);
CopyFunctor PlanTranspose(const KernelCall& call);
// Copies `part` to its place in `whole`, which starts at `start` along `axis`, or back.
CopyFunctor JoinCopy(const DeviceTensor& part, const DeviceTensor& whole, int64_t axis,
                     int64_t start, bool splits);

// The element that a ConstantOfShape repeats. One of under 8 bits is repeated to fill a byte.
absl::StatusOr<std::array<uint64_t, 2>> FillValue(const KernelRequest& request);

// Concat, and Split as a Concat run backwards.
template <typename Launcher>
LaunchFunction MakeJoin(Launcher& launcher, const KernelRequest& request, bool splits) {
  if (ElementBytes(InputDType(request, 0)) == 0) return nullptr;
  return [&launcher, splits](const KernelCall& call) {
    const DeviceTensor& whole = splits ? call.inputs[0] : call.outputs[0];
    const int64_t axis = ScalarParam(call, "axis");
    int64_t start = 0;
    for (const DeviceTensor& part : splits ? call.outputs : call.inputs) {
      if (part.shape.empty()) continue;  // Left out.
      if (part.dtype != DType::kUnknown && ElementCount(part.shape) > 0) {
        SP_RETURN_IF_ERROR(launcher.Run(JoinCopy(part, whole, axis, start, splits)));
      }
      start += part.shape[axis];
    }
    return absl::OkStatus();
  };
}

template <typename Launcher>
KernelOr MakeFill(Launcher& launcher, const KernelRequest& request) {
  const int bits = BitWidth(request.output_dtypes[0]);
  if (bits == 0) return nullptr;
  SP_ASSIGN_OR_RETURN(const auto value, FillValue(request));
  return KernelOf(Launching(launcher, [value, bits](const KernelCall& call) {
    const int64_t count = ElementCount(call.outputs[0].shape);
    return FillFunctor{value, call.outputs[0].data, bits < 8 ? CeilDiv(count * bits, 8) : count,
                       bits < 8 ? 1 : bits / 8};
  }));
}

// The launcher need only run a CopyFunctor.
template <typename Launcher, typename Made>
void AddCopyKernels(KernelTable<Launcher, Made>& table) {
  table.Add({"BitCast"}, AtAnyDType(PlanBitCast));
  table.Add({"DepthToSpace", "SpaceToDepth"}, Moving(PlanBlocks));
  table.Add({"Expand"}, Moving(PlanExpand));
  table.Add({"Slice"}, Moving(PlanSlice));
  table.Add({"Transpose"}, Moving(PlanTranspose));
  table.Add({"Concat"}, MakeJoin<Launcher>, /*splits=*/false);
  table.Add({"Split"}, MakeJoin<Launcher>, /*splits=*/true);
}

}  // namespace shapeproof
