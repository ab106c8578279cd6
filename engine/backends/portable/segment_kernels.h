#pragma once

// The kernels of the internal operators on packed ragged tensors.

#include <string>

#include "base/status_macros.h"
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
LaunchFunction MakeSegmentMove(Launcher& launcher, const KernelRequest& request) {
  if (ElementBytes(InputDType(request, 0)) == 0) return nullptr;
  if (request.op == "SegmentPad") return Launching(launcher, DescribePadSegments);
  if (request.op == "SegmentSpread" || request.op == "SegmentUnpad") {
    return [&launcher](const KernelCall& call) {
      const UnpadFunctor& functor = call.memo.Get([&] { return DescribeUnpad(call); });
      return RunWithOwners(launcher, call, functor, functor.rows);
    };
  }
  if (request.op != "SegmentGather") return nullptr;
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
  const auto op =
      FindByName<SegmentOp>(AttributeOr<std::string>(AttributesOf(request), "operation", ""),
                            {{"ReduceSum", SegmentOp::kSum},
                             {"ReduceMean", SegmentOp::kMean},
                             {"ReduceMax", SegmentOp::kMax},
                             {"ReduceMin", SegmentOp::kMin},
                             {"ReduceProd", SegmentOp::kProduct},
                             {"ReduceL1", SegmentOp::kSumOfSizes},
                             {"ReduceSumSquare", SegmentOp::kSumOfSquares},
                             {"ReduceL2", SegmentOp::kNorm},
                             {"ReduceLogSum", SegmentOp::kLogSum},
                             {"ReduceLogSumExp", SegmentOp::kLogSumExp},
                             {"ArgMax", SegmentOp::kArgMax},
                             {"ArgMin", SegmentOp::kArgMin}});
  if (!op) return nullptr;
  const bool last = AttributeOr<int64_t>(AttributesOf(request), "select_last_index", 0) != 0;
  return NumberTypes::Select(InputDType(request, 0), [&]<typename T>(T) {
    return Launching(launcher, [op = *op, last](const KernelCall& call) {
      return SegmentReduceFunctor<T>{SegmentGroups::Of(call), op, last, Elements<T>(call.inputs[0]),
                                     call.outputs[0].data};
    });
  });
}

template <typename Launcher>
LaunchFunction MakeSegmentSoftmax(Launcher& launcher, const KernelRequest& request) {
  const bool logarithm =
      AttributeOr<std::string>(AttributesOf(request), "operation", "") == "LogSoftmax";
  return FloatTypes::Select(InputDType(request, 0), [&]<typename T>(T) {
    return Launching(launcher, [logarithm](const KernelCall& call) {
      return SegmentSoftmaxFunctor<T>{SegmentGroups::Of(call), logarithm,
                                      Elements<T>(call.inputs[0]), Elements<T>(call.outputs[0])};
    });
  });
}

template <typename T>
SegmentMatMulFunctor<T> DescribeSegmentMatMul(const KernelCall& call) {
  return {SegmentProduct::Of(call), nullptr, Elements<T>(call.inputs[0]),
          Elements<T>(call.inputs[2]), Elements<T>(call.outputs[0])};
}

template <typename Launcher>
LaunchFunction MakeSegmentMatMul(Launcher& launcher, const KernelRequest& request) {
  return WideTypes::Select(InputDType(request, 0), [&]<typename T>(T) -> LaunchFunction {
    return [&launcher](const KernelCall& call) {
      const auto& functor = call.memo.Get([&] { return DescribeSegmentMatMul<T>(call); });
      return RunWithOwners(launcher, call, functor, functor.product.rows);
    };
  });
}

template <typename Launcher>
LaunchFunction MakeSegmentKernel(Launcher& launcher, const KernelRequest& request) {
  if (request.domain != "shapeproof.packed") return nullptr;
  if (request.op == "OffsetFaults") return Launching(launcher, DescribeOffsetFaults);
  if (request.op == "LengthFaults") return Launching(launcher, DescribeLengthFaults);
  if (request.op == "IndexFaults") return Launching(launcher, DescribeIndexFaults);
  if (request.op == "SegmentReduce") return MakeSegmentReduce(launcher, request);
  if (request.op == "SegmentSoftmax") return MakeSegmentSoftmax(launcher, request);
  if (request.op == "SegmentMatMul") return MakeSegmentMatMul(launcher, request);
  return MakeSegmentMove(launcher, request);
}

}  // namespace shapeproof
