// Resize and Upsample, one axis at a time.

#include "engine/backends/gpu/kernels/image.h"
#include "engine/backends/gpu/launching.h"
#include "engine/backends/portable/placement.h"

namespace shapeproof::gpu {
namespace {

// `scales` has no data unless it is a constant.
absl::Status Resize(const Context& context, const KernelCall& call, const Resizing& resizing,
                    Tensor scales) {
  SP_RETURN_IF_ERROR(CheckFits(call));
  std::vector<DeviceTensor> inputs = call.inputs;
  if (const DeviceTensor* given = OptionalOperand(call.inputs, resizing.scales_input)) {
    if (scales.data == nullptr) {
      SP_ASSIGN_OR_RETURN(scales, Tensor::Allocate(given->dtype, given->shape));
      SP_RETURN_IF_ERROR(context.link.Download(given->data, scales.data.get(), scales.bytes()));
    }
    inputs[resizing.scales_input].data = scales.data.get();
  }
  const ResizedAxes axes = resizing.AxesOf(call, inputs);
  Dims order = Resizing::Order(axes);
  // An axis that is kept is copied.
  if (order.empty() && !axes.empty()) order.push_back(0);
  if (order.empty() || CountOf(call.inputs[0]) == 0) return Declined();
  Dims shape = DimsOf(call.inputs[0].shape);
  Floats in = FloatsOf(call.inputs[0]);
  for (const int64_t d : order) {
    shape[d] = axes[d].out;
    const int64_t count = ElementCount(shape);
    Floats out = FloatsOf(call.outputs[0]);
    if (d != order.back()) {
      SP_ASSIGN_OR_RETURN(out, TakeFloats(*call.scratch, DType::kF32, count));
    }
    ResizeAxis kernel = {{static_cast<int>(count)},
                         resizing,
                         axes[d],
                         Divisor::Of(AroundAxis::Of(shape, d).inner),
                         Divisor::Of(shape[d]),
                         std::exchange(in, out),
                         out};
    if (axes[d].IsKept()) kernel.resizing.mode = Resizing::kNearest;
    SP_RETURN_IF_ERROR(context.gpu.Launch(kernel));
  }
  return absl::OkStatus();
}

FastKernelOr MakeResize(const Context& context, const KernelRequest& request) {
  if (!IsComputedInF32(InputDType(request, 0))) return FastKernel();
  const Resizing resizing = Resizing::Of(AttributesOf(request), request.opset);
  if (resizing.transform == Resizing::kCrop || resizing.policy != Resizing::kStretch) {
    return FastKernel();
  }
  Tensor scales;
  if (resizing.scales_input < std::ssize(request.constants) &&
      request.constants[resizing.scales_input] != nullptr) {
    SP_ASSIGN_OR_RETURN(scales, request.constants[resizing.scales_input]->load());
  }
  return FastKernel{[&context, resizing, scales](const KernelCall& call) {
    return Resize(context, call, resizing, scales);
  }};
}

}  // namespace

void AddResizeKernels(FastKernels& table) { table.Add({"Resize", "Upsample"}, MakeResize); }

}  // namespace shapeproof::gpu
