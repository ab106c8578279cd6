#pragma once

// Operators that only move elements. Each is one or more strided copies.

#include <array>
#include <cstdint>
#include <vector>

#include "base/status_macros.h"
#include "engine/device/element.h"
#include "engine/device/launch.h"
#include "engine/device/layout.h"

namespace shapeproof {

struct CopyBody {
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

struct FillBody {
  std::array<uint64_t, 2> value;  // Room for the widest element.
  void* target;
  int64_t size;
  int bytes;

  int64_t count() const { return size; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    CopyElement(bytes, value.data(), 0, target, i);
  }
};

CopyBody BroadcastCopy(const DeviceTensor& source, const DeviceTensor& target);

using CopyPlanner = std::vector<CopyBody> (*)(const KernelCall&);
// Null unless the operator is Expand, Transpose, Slice, Split or Concat.
CopyPlanner FindCopyPlanner(const std::string& op);

// The element that a ConstantOfShape repeats.
absl::StatusOr<std::array<uint64_t, 2>> FillValue(const KernelRequest& request);

template <typename Launcher>
LaunchFunction MakeCopy(Launcher& launcher, const KernelRequest& request) {
  const CopyPlanner plan = FindCopyPlanner(request.op);
  if (plan == nullptr || ElementBytes(request.output_dtypes[0]) == 0) return nullptr;
  return [&launcher, plan](const KernelCall& call) {
    for (const CopyBody& copy : plan(call)) SP_RETURN_IF_ERROR(launcher.Run(copy));
    return absl::OkStatus();
  };
}

template <typename Launcher>
absl::StatusOr<LaunchFunction> MakeFill(Launcher& launcher, const KernelRequest& request) {
  const int bytes = ElementBytes(request.output_dtypes[0]);
  if (bytes == 0) return NoKernelError(request);
  SP_ASSIGN_OR_RETURN(const auto value, FillValue(request));
  return Launching(launcher, [value, bytes](const KernelCall& call) {
    return FillBody{value, call.outputs[0].data, ElementCount(call.outputs[0].shape), bytes};
  });
}

}  // namespace shapeproof
