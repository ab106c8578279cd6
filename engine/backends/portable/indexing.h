#pragma once

// The gather and scatter family.

#include <array>
#include <cstdint>
#include <string_view>

#include "base/status_macros.h"
#include "engine/backends/portable/cast.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/layout.h"
#include "engine/backends/portable/long_sums.h"
#include "engine/backends/portable/movement.h"

namespace shapeproof {

// Indices read as tuples, each of which picks a place along `length` axes of the data.
struct IndexTuples {
  const void* data;
  bool is_64_bit;
  int length;
  std::array<int64_t, kMaxRank> dims;
  std::array<int64_t, kMaxRank> strides;

  SP_HOST_DEVICE int64_t Offset(int64_t tuple) const {
    int64_t offset = 0;
    for (int axis = 0; axis < length; ++axis) {
      const int64_t i = tuple * length + axis;
      const int64_t index =
          is_64_bit ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
      offset += (index < 0 ? index + dims[axis] : index) * strides[axis];
    }
    return offset;
  }
};

// Gather and GatherND: the output is rows of `row_size` elements, each contiguous in the data.
struct GatherRowsFunctor {
  Layout<2> rows;  // The data's offset off the indexed axes, and the tuple.
  IndexTuples indices;
  int64_t row_size;
  const void* data;
  void* out;
  int bytes;

  int64_t count() const { return rows.count * row_size; }
  SP_HOST_DEVICE int64_t RowStart(int64_t row) const {
    const auto at = rows.Locate(row);
    return at[0] + indices.Offset(at[1]);
  }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    CopyElement(bytes, data, RowStart(i / row_size) + i % row_size, out, i);
  }
};

// Both scatters are independent lines of `steps` updates. Two updates can meet only within a line,
// and a line is applied in order. So no device needs atomics, and results are repeatable.
struct ScatterPlan {
  Layout<3> lines;  // The output's offset off the indexed axes, the first tuple, the first update.
  IndexTuples indices;
  int64_t steps, tuple_stride, update_stride;
  const void* updates;
  void* out;
};

struct Overwrite {
  int bytes;

  SP_HOST_DEVICE void operator()(const void* updates, int64_t from, void* out, int64_t to) const {
    CopyElement(bytes, updates, from, out, to);
  }
};

template <typename T>
struct Accumulate {
  BinaryOp op;

  SP_HOST_DEVICE void operator()(const void* updates, int64_t from, void* out, int64_t to) const {
    T& target = static_cast<T*>(out)[to];
    target = ApplyBinary(op, target, static_cast<const T*>(updates)[from]);
  }
};

struct AddToDoubles {
  SP_HOST_DEVICE void operator()(const void* updates, int64_t from, void* out, int64_t to) const {
    static_cast<double*>(out)[to] += static_cast<const float*>(updates)[from];
  }
};

template <typename Combine>
struct ScatterFunctor {
  ScatterPlan plan;
  Combine combine;

  int64_t count() const { return plan.lines.count; }
  int64_t cost() const { return plan.steps; }
  SP_HOST_DEVICE void operator()(int64_t line) const {
    const auto at = plan.lines.Locate(line);
    for (int64_t step = 0; step < plan.steps; ++step) {
      combine(plan.updates, at[2] + step * plan.update_stride, plan.out,
              at[0] + plan.indices.Offset(at[1] + step * plan.tuple_stride));
    }
  }
};

GatherRowsFunctor DescribeGather(const KernelCall& call);
GatherRowsFunctor DescribeGatherElements(const KernelCall& call);
GatherRowsFunctor DescribeGatherNd(const KernelCall& call);
ScatterPlan PlanScatterElements(const KernelCall& call);
ScatterPlan PlanScatterNd(const KernelCall& call);
std::optional<BinaryOp> FindScatterReduction(std::string_view name);
// Scatter has no attribute for a reduction.
inline bool Overwrites(std::string_view name) { return name.empty() || name == "none"; }

// Whether the data is of whole bytes, and the indices of a dtype that kernels read.
inline bool CanIndex(const KernelRequest& request) {
  return ElementBytes(InputDType(request, 0)) > 0 &&
         (InputDType(request, 1) == DType::kI32 || InputDType(request, 1) == DType::kI64);
}

using GatherDescriber = GatherRowsFunctor (*)(const KernelCall&);

template <typename Launcher>
LaunchFunction MakeGather(Launcher& launcher, const KernelRequest& request,
                          GatherDescriber describe) {
  return CanIndex(request) ? Launching(launcher, describe) : nullptr;
}

using ScatterPlanner = ScatterPlan (*)(const KernelCall&);

// For lines of f32 so long that more than a stretch of updates may meet.
template <typename Launcher>
absl::Status ScatterLongSums(Launcher& launcher, const KernelCall& call, ScatterPlan plan) {
  const int64_t size = ElementCount(call.outputs[0].shape);
  SP_ASSIGN_OR_RETURN(plan.out, call.scratch->Take<double>(size));
  SP_RETURN_IF_ERROR(launcher.Run(
      CastFunctor<double>{DType::kF32, DType::kF64, {}, call.inputs[0].data, plan.out, size}));
  SP_RETURN_IF_ERROR(launcher.Run(ScatterFunctor<AddToDoubles>{plan, {}}));
  return launcher.Run(
      CastFunctor<double>{DType::kF64, DType::kF32, {}, plan.out, call.outputs[0].data, size});
}

template <typename Launcher, typename Combine>
LaunchFunction Scattering(Launcher& launcher, ScatterPlanner plan, Combine combine) {
  return [&launcher, plan, combine](const KernelCall& call) {
    const auto& functor = call.memo.Get([&] {
      return ScatterFunctor<Combine>{plan(call), combine};
    });
    if constexpr (std::is_same_v<Combine, Accumulate<float>>) {
      if (combine.op == BinaryOp::kAdd && functor.plan.steps > kStretch)
        return ScatterLongSums(launcher, call, functor.plan);
    }
    SP_RETURN_IF_ERROR(launcher.Run(BroadcastCopy(call.inputs[0], call.outputs[0])));
    return launcher.Run(functor);
  };
}

template <typename Launcher>
LaunchFunction MakeScatter(Launcher& launcher, const KernelRequest& request, ScatterPlanner plan) {
  const DType dtype = InputDType(request, 0);
  if (!CanIndex(request)) return nullptr;
  const std::string_view reduction = AttributesOf(request).Text("reduction");
  if (Overwrites(reduction)) return Scattering(launcher, plan, Overwrite{ElementBytes(dtype)});
  const std::optional<BinaryOp> op = FindScatterReduction(reduction);
  if (!op) return nullptr;
  if (dtype == DType::kBool) {
    const bool either = *op == BinaryOp::kAdd || *op == BinaryOp::kMax;
    return Scattering(launcher, plan,
                      Accumulate<uint8_t>{either ? BinaryOp::kMax : BinaryOp::kMin});
  }
  return NumberTypes::Select(
      dtype, [&]<typename T>(T) { return Scattering(launcher, plan, Accumulate<T>{*op}); });
}

}  // namespace shapeproof
