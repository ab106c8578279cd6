#include "engine/backends/portable/resizing.h"

#include <algorithm>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"

namespace shapeproof {

Resizing Resizing::Of(const NodeAttributes& attributes, int opset) {
  const auto mode = FindByName<Mode>(
      attributes.Text("mode"), {{"linear", kLinear}, {"bilinear", kLinear}, {"cubic", kCubic}});
  const auto transform = FindByName<Transform>(attributes.Text("coordinate_transformation_mode"),
                                               {{"half_pixel_symmetric", kHalfPixelSymmetric},
                                                {"pytorch_half_pixel", kPyTorchHalfPixel},
                                                {"tf_half_pixel_for_nn", kHalfPixelForNearest},
                                                {"asymmetric", kAsymmetric},
                                                {"align_corners", kAlignCorners},
                                                {"tf_crop_and_resize", kCrop}});
  const auto tie =
      FindByName<Tie>(attributes.Text("nearest_mode"),
                      {{"round_prefer_ceil", kPreferCeil}, {"floor", kFloor}, {"ceil", kCeil}});
  const auto policy =
      FindByName<Policy>(attributes.Text("keep_aspect_ratio_policy"),
                         {{"not_larger", kNotLarger}, {"not_smaller", kNotSmaller}});
  const bool early = opset < 11;
  return {mode.value_or(kNearest),
          early ? kAsymmetric : transform.value_or(kHalfPixel),
          early ? kCeilIfShrinking : tie.value_or(kPreferFloor),
          policy.value_or(kStretch),
          attributes.Flag("antialias"),
          attributes.Flag("exclude_outside"),
          attributes.Float("cubic_coeff_a"),
          early ? 1 : 2,
          attributes.Find<std::vector<float>>("scales")};
}

ResizedAxes Resizing::AxesOf(const KernelCall& call,
                             const std::vector<DeviceTensor>& inputs) const {
  ResizedAxes all;
  for (size_t d = 0; d < inputs[0].shape.size(); ++d) {
    all.push_back({inputs[0].shape[d], call.outputs[0].shape[d]});
  }
  const auto element = [&](size_t input, size_t i) {
    return LoadAs<double>(inputs[input].dtype, inputs[input].data, static_cast<int64_t>(i));
  };
  const std::vector<int64_t>& axes = ListParam(call, "axes");
  const DeviceTensor* scales = OptionalOperand(inputs, scales_input);
  double shared = policy == kNotLarger ? HUGE_VAL : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = all[axes[i]];
    if (listed_scales != nullptr) {
      axis.scale = (*listed_scales)[i];
    } else if (scales != nullptr && ElementCount(scales->shape) > 0) {
      axis.scale = element(scales_input, i);
    } else {
      const double size = policy == kStretch ? static_cast<double>(axis.out) : element(3, i);
      axis.scale = size / static_cast<double>(axis.in);
    }
    shared = policy == kNotLarger ? std::min(shared, axis.scale) : std::max(shared, axis.scale);
    if (transform != kCrop) continue;
    axis.crop_begin = element(1, i);
    axis.crop_end = element(1, i + axes.size());
  }
  for (size_t i = 0; i < axes.size() && policy != kStretch; ++i) all[axes[i]].scale = shared;
  return all;
}

Dims Resizing::Order(const ResizedAxes& axes) {
  Dims order;
  for (int64_t d = 0; d < std::ssize(axes); ++d) {
    if (axes[d].out < axes[d].in) order.push_back(d);
  }
  for (int64_t d = std::ssize(axes) - 1; d >= 0; --d) {
    if (axes[d].out >= axes[d].in && !axes[d].IsKept()) order.push_back(d);
  }
  return order;
}

}  // namespace shapeproof
