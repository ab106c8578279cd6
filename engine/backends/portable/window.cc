#include "engine/backends/portable/window.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace shapeproof {
namespace {

absl::Status CheckAxes(int64_t axes) {
  if (axes <= kSpatialAxes) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat(
      "a window has ", axes, " spatial axes, and kernels take at most ", kSpatialAxes));
}

}  // namespace

absl::Status CheckReach(const KernelCall& call) {
  constexpr int64_t kMost = int64_t{1} << 60;
  const std::vector<int64_t>& kernel = ListParam(call, "kernel");
  const bool has_end = call.params.contains("pads_end");
  for (size_t i = 0; i < kernel.size(); ++i) {
    if (kernel[i] - 1 > kMost / ListParam(call, "dilations")[i] ||
        ListParam(call, "pads_begin")[i] > kMost ||
        (has_end && ListParam(call, "pads_end")[i] > kMost)) {
      return absl::ResourceExhaustedError("a window or its padding is too large");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckWindowAxes(const KernelRequest& request, size_t weights) {
  if (const auto* kernel = AttributesOf(request).Find<std::vector<int64_t>>("kernel_shape")) {
    return CheckAxes(std::ssize(*kernel));
  }
  const bool known = weights < request.constants.size() && request.constants[weights] != nullptr;
  return known ? CheckAxes(std::ssize(request.constants[weights]->shape) - 2) : absl::OkStatus();
}

Point LastAxes(const std::vector<int64_t>& values, int64_t axes, int64_t filler) {
  Point point = {filler, filler, filler};
  std::copy_backward(values.end() - axes, values.end(), point.end());
  return point;
}

absl::StatusOr<Window> WindowOf(const KernelCall& call) {
  const Shape& in = call.inputs[0].shape;
  const Shape& out = call.outputs[0].shape;
  const auto axes = static_cast<int64_t>(in.size()) - 2;
  SP_RETURN_IF_ERROR(CheckAxes(axes));
  SP_RETURN_IF_ERROR(CheckReach(call));
  return Window{.batch = in[0],
                .in_channels = in[1],
                .out_channels = out[1],
                .groups = call.params.contains("group") ? ScalarParam(call, "group") : 1,
                .in = LastAxes(in, axes, 1),
                .out = LastAxes(out, axes, 1),
                .kernel = LastAxes(ListParam(call, "kernel"), axes, 1),
                .strides = LastAxes(ListParam(call, "strides"), axes, 1),
                .dilations = LastAxes(ListParam(call, "dilations"), axes, 1),
                .pads = LastAxes(ListParam(call, "pads_begin"), axes, 0)};
}

}  // namespace shapeproof
