#pragma once

// The kernels of the internal operators on packed ragged tensors.

#include "base/status_macros.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/segment_faults.h"
#include "engine/backends/portable/segment_moves.h"
#include "engine/backends/portable/segment_totals.h"

namespace shapeproof {

// Runs `functor` once its `owners` has the component of each of the rows.
template <typename Launcher, typename Functor>
absl::Status RunWithOwners(Launcher& launcher, const KernelCall& call, Functor functor,
                           const Segments& rows) {
  // Rows with no component fail a check.
  if (rows.count == 0) return absl::OkStatus();
  SP_ASSIGN_OR_RETURN(int64_t* const owners, call.scratch->Take<int64_t>(rows.total));
  SP_RETURN_IF_ERROR(launcher.Run(OwnersFunctor{rows, owners}));
  functor.owners = owners;
  return launcher.Run(functor);
}

template <typename Launcher>
LaunchFunction MakeSegmentUnpad(Launcher& launcher, const KernelRequest& request) {
  if (ElementBytes(InputDType(request, 0)) == 0) return nullptr;
  return [&launcher](const KernelCall& call) {
    const UnpadFunctor& functor = call.memo.Get([&] { return DescribeUnpad(call); });
    return RunWithOwners(launcher, call, functor, functor.rows);
  };
}

template <typename Launcher>
LaunchFunction MakeSegmentGather(Launcher& launcher, const KernelRequest& request) {
  if (ElementBytes(InputDType(request, 0)) == 0) return nullptr;
  return [&launcher](const KernelCall& call) {
    const GatherSegmentsFunctor& functor =
        call.memo.Get([&] { return DescribeGatherSegments(call); });
    const Segments& rows = functor.indices.rows;
    return rows.offsets != nullptr ? RunWithOwners(launcher, call, functor, rows)
                                   : launcher.Run(functor);
  };
}

template <typename Launcher>
LaunchFunction MakeSegmentReduce(Launcher& launcher, const KernelRequest& request) {
  using enum SegmentOp;
  // clang-format off
  const auto op = FindByName<SegmentOp>(AttributesOf(request).Text("operation"), {
      {"ReduceSum", kSum}, {"ReduceMean", kMean}, {"ReduceMax", kMax}, {"ReduceMin", kMin},
      {"ReduceProd", kProduct}, {"ReduceL1", kSumOfSizes}, {"ReduceSumSquare", kSumOfSquares},
      {"ReduceL2", kNorm}, {"ReduceLogSum", kLogSum}, {"ReduceLogSumExp", kLogSumExp},
      {"ArgMax", kArgMax}, {"ArgMin", kArgMin}});
  // clang-format on
  if (!op) return nullptr;
  const bool last = AttributesOf(request).Flag("select_last_index");
  return NumberTypes::Describing(
      launcher, request, [op = *op, last]<typename T>(T, const KernelCall& call) {
        return SegmentReduceFunctor<T>{SegmentGroups::Of(call), op, last,
                                       Elements<T>(call.inputs[0]), call.outputs[0].data};
      });
}

template <typename Launcher>
LaunchFunction MakeSegmentSoftmax(Launcher& launcher, const KernelRequest& request) {
  const bool logarithm = AttributesOf(request).Text("operation") == "LogSoftmax";
  return FloatTypes::Describing(
      launcher, request, [logarithm]<typename T>(T, const KernelCall& call) {
        return SegmentSoftmaxFunctor<T>{SegmentGroups::Of(call), logarithm,
                                        Elements<T>(call.inputs[0]), Elements<T>(call.outputs[0])};
      });
}

template <typename T>
SegmentMatMulFunctor<T> DescribeSegmentMatMul(const KernelCall& call) {
  return {SegmentProduct::Of(call), nullptr, Elements<T>(call.inputs[0]),
          Elements<T>(call.inputs[2]), Elements<T>(call.outputs[0])};
}

template <typename Launcher>
LaunchFunction MakeSegmentMatMul(Launcher& launcher, const KernelRequest& request) {
  return WideTypes::Running(request, [&launcher]<typename T>(T, const KernelCall& call) {
    const auto& functor = call.memo.Get([&] { return DescribeSegmentMatMul<T>(call); });
    return RunWithOwners(launcher, call, functor, functor.product.rows);
  });
}

}  // namespace shapeproof
