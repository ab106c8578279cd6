#include "engine/backends/portable/normalize.h"

namespace shapeproof {

std::optional<Normalization> FitNormalization(Normalization form, const KernelRequest& request) {
  if (!AllAre(request.input_dtypes, InputDType(request, 0))) return std::nullopt;
  for (const int statistic : {form.mean, form.inverse_deviation}) {
    if (statistic < 0 || statistic >= std::ssize(request.output_dtypes)) continue;
    const DType dtype = request.output_dtypes[statistic];
    if (dtype != DType::kF32 && dtype != DType::kUnknown) return std::nullopt;
  }
  form.groups = AttributesOf(request).Int("num_groups");
  form.epsilon = AttributesOf(request).Float("epsilon");
  return form;
}

NormalizedRows RowsOf(const KernelCall& call, const Normalization& form) {
  const Shape &shape = call.inputs[0].shape, &scale = call.inputs[form.scale].shape;
  if (form.by_channels) {
    // Before opset 21, GroupNormalization has one scale for each group.
    const int64_t size = DimProduct(shape, 1, shape.size());
    const int64_t groups = form.groups > 0 ? form.groups : shape[1];
    const Strides strides = {0, 1, 0};
    return {Layout<2>::Of({shape[0], scale[0], size / scale[0]}, {strides, strides}),
            shape[0] * groups, size / groups};
  }
  const size_t axis = form.skips ? shape.size() - 1 : ScalarParam(call, "axis");
  const DeviceTensor* bias = OptionalOperand(call.inputs, form.bias);
  return {BroadcastLayout(shape, scale, bias != nullptr ? bias->shape : scale),
          DimProduct(shape, 0, axis), DimProduct(shape, axis, shape.size())};
}

float* StatisticOf(const KernelCall& call, int position) {
  // An output with no name may have any dtype.
  const DeviceTensor* output = OptionalOperand(call.outputs, position);
  return output != nullptr && output->dtype == DType::kF32 ? Elements<float>(*output) : nullptr;
}

}  // namespace shapeproof
