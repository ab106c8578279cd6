// The operators of a model that is quantised as it runs.

#include "engine/backends/gpu/kernels/quantized.h"

#include "engine/backends/gpu/reductions.h"
#include "engine/backends/portable/matmul.h"
#include "engine/backends/portable/placement.h"

namespace shapeproof::gpu {
namespace {

Bytes BytesAt(const KernelCall& call, size_t position) {
  const DeviceTensor* operand = OptionalOperand(call.inputs, position);
  return operand != nullptr ? Bytes{operand->data, operand->dtype == DType::kI8} : Bytes();
}

absl::Status DequantizeLinear(Gpu& gpu, const KernelCall& call) {
  const DeviceTensor &in = call.inputs[0], &scales = call.inputs[1];
  const AroundAxis axis = CountOf(scales) == 1
                              ? AroundAxis{1, 1, CountOf(in)}
                              : AroundAxis::Of(in.shape, ScalarParam(call, "axis"));
  SP_ASSIGN_OR_RETURN(const Walk places, WalkOf({axis.outer, axis.length, axis.inner}, {0, 1, 0}));
  return gpu.Launch(Dequantize{{CountOf(in)},
                               BytesAt(call, 0),
                               BytesAt(call, 2),
                               FloatsOf(scales),
                               FloatsOf(call.outputs[0]),
                               places});
}

absl::Status DynamicQuantizeLinear(Gpu& gpu, const KernelCall& call) {
  const DeviceTensor& in = call.inputs[0];
  const Grouping all = Grouping::From(in.shape, 0);
  SP_ASSIGN_OR_RETURN(float* ends, call.scratch->Take<float>(2));
  SP_RETURN_IF_ERROR(Reduce(gpu, all, ReduceOp::kMin, FloatsOf(in), {ends}, *call.scratch));
  SP_RETURN_IF_ERROR(Reduce(gpu, all, ReduceOp::kMax, FloatsOf(in), {ends + 1}, *call.scratch));
  return gpu.Launch(QuantizeToRange{{CountOf(in)},
                                    Elements<float>(in),
                                    ends,
                                    ends + 1,
                                    Elements<uint8_t>(call.outputs[0]),
                                    Elements<float>(call.outputs[1]),
                                    Elements<uint8_t>(call.outputs[2])});
}

absl::Status MatMulInteger(Gpu& gpu, const KernelCall& call) {
  const DeviceTensor& out = call.outputs[0];
  const ProductShape shape = ProductShapeOf(call.inputs[0].shape, call.inputs[1].shape, out.shape);
  const auto zeros = [&](size_t position) {
    const DeviceTensor* operand = OptionalOperand(call.inputs, position);
    return operand != nullptr ? CountOf(*operand) : 1;
  };
  if (shape.batches.count > 1 || (zeros(2) != 1 && zeros(2) != shape.rows) ||
      (zeros(3) != 1 && zeros(3) != shape.columns)) {
    return Declined();
  }
  const int64_t items = CeilDiv(shape.rows, MultiplyBytes::kRowsEach) * shape.columns;
  return gpu.Launch(MultiplyBytes{{static_cast<int>(items)},
                                  BytesAt(call, 0),
                                  BytesAt(call, 1),
                                  BytesAt(call, 2),
                                  BytesAt(call, 3),
                                  zeros(2) > 1 ? 1 : 0,
                                  zeros(3) > 1 ? 1 : 0,
                                  static_cast<int>(shape.rows),
                                  static_cast<int>(shape.depth),
                                  Divisor::Of(shape.columns),
                                  Elements<int32_t>(out)});
}

FastKernel MakeQuantized(const Context& context, const KernelRequest& request,
                         absl::Status (*run)(Gpu&, const KernelCall&),
                         bool (*takes)(const KernelRequest&)) {
  if (!takes(request)) return {};
  return {[&context, run](const KernelCall& call) {
    SP_RETURN_IF_ERROR(CheckFits(call));
    return run(context.gpu, call);
  }};
}

}  // namespace

void AddQuantizedKernels(FastKernels& table) {
  table.Add({"MatMulInteger"}, MakeQuantized, MatMulInteger, [](const auto&) { return true; });
  table.Add({"DynamicQuantizeLinear"}, MakeQuantized, DynamicQuantizeLinear, [](const auto& asked) {
    return asked.output_dtypes == std::vector{DType::kU8, DType::kF32, DType::kU8};
  });
  table.Add({"DequantizeLinear"}, MakeQuantized, DequantizeLinear, [](const KernelRequest& asked) {
    const DType dtype = InputDType(asked, 0);
    return (dtype == DType::kI8 || dtype == DType::kU8) && IsComputedInF32(InputDType(asked, 1)) &&
           IsComputedInF32(asked.output_dtypes[0]) && AttributesOf(asked).Int("block_size") == 0;
  });
}

}  // namespace shapeproof::gpu
