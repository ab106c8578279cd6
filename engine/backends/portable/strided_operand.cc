#include "engine/backends/portable/strided_operand.h"

#include "engine/backends/fused_steps.h"

namespace shapeproof {

StridedOperand StridedOperand::Of(const KernelCall& call, size_t operand) {
  if (!call.params.contains(fused::InputParam("offset", operand))) {
    const Shape& shape = call.outputs[0].shape;
    return {0, shape, BroadcastStrides(call.inputs[operand].shape, shape.size())};
  }
  const auto param = [&](const char* name) {
    return call.params.at(fused::InputParam(name, operand));
  };
  const Shape strides = param("strides");
  return {param("offset")[0], param("dims"), {strides.begin(), strides.end()}};
}

CopyFunctor DescribeStridedCopy(const KernelCall& call) {
  const StridedOperand in = StridedOperand::Of(call, 0);
  const int bytes = ElementBytes(call.outputs[0].dtype);
  return {Layout<2>::Of(in.dims, {in.strides, DenseStrides(in.dims)}),
          Elements<char>(call.inputs[0]) + in.offset * bytes, call.outputs[0].data, bytes};
}

}  // namespace shapeproof
