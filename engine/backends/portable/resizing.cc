#include "engine/backends/portable/resizing.h"

#include <algorithm>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"

namespace shapeproof {
namespace {

// It allocates nothing, so a launch may call it.
template <typename T>
const T* Find(const Attributes& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &Attributes::value_type::first);
  return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

template <typename Choice>
Choice Chosen(const Attributes& attributes, std::string_view name, Choice usual,
              std::initializer_list<std::pair<const char*, Choice>> table) {
  const auto* text = Find<std::string>(attributes, name);
  return text != nullptr ? FindByName(*text, table).value_or(usual) : usual;
}

}  // namespace

Resizing Resizing::Of(const Attributes& attributes, int opset) {
  const auto flag = [&](std::string_view name) {
    const auto* number = Find<int64_t>(attributes, name);
    return number != nullptr && *number != 0;
  };
  const auto* coefficient = Find<float>(attributes, "cubic_coeff_a");
  const bool early = opset < 11;
  return {Chosen(attributes, "mode", kNearest,
                 {{"linear", kLinear}, {"bilinear", kLinear}, {"cubic", kCubic}}),
          Chosen(attributes, "coordinate_transformation_mode", early ? kAsymmetric : kHalfPixel,
                 {{"half_pixel_symmetric", kHalfPixelSymmetric},
                  {"pytorch_half_pixel", kPyTorchHalfPixel},
                  {"tf_half_pixel_for_nn", kHalfPixelForNearest},
                  {"asymmetric", kAsymmetric},
                  {"align_corners", kAlignCorners},
                  {"tf_crop_and_resize", kCrop}}),
          Chosen(attributes, "nearest_mode", early ? kCeilIfShrinking : kPreferFloor,
                 {{"round_prefer_ceil", kPreferCeil}, {"floor", kFloor}, {"ceil", kCeil}}),
          Chosen(attributes, "keep_aspect_ratio_policy", kStretch,
                 {{"not_larger", kNotLarger}, {"not_smaller", kNotSmaller}}),
          flag("antialias"),
          flag("exclude_outside"),
          coefficient != nullptr ? *coefficient : -0.75F,
          early ? 1 : 2,
          Find<std::vector<float>>(attributes, "scales")};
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
