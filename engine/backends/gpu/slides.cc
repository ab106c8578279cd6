#include "engine/backends/gpu/slides.h"

#include "engine/backends/gpu/reductions.h"

namespace shapeproof::gpu {
namespace {

absl::StatusOr<Slide::Axis> AxisOf(const Window& window, int axis) {
  for (const Point& numbers : {window.kernel, window.strides, window.dilations, window.pads}) {
    if (std::abs(numbers[axis]) > kMaxCount) return Declined();
  }
  if (window.Reach(axis, window.out[axis], window.kernel[axis]) + window.pads[axis] > kMaxCount) {
    return Declined();
  }
  const auto narrow = [&](const Point& numbers) { return static_cast<int>(numbers[axis]); };
  return Slide::Axis{Divisor::Of(window.out[axis]), narrow(window.in),        narrow(window.kernel),
                     narrow(window.strides),        narrow(window.dilations), narrow(window.pads)};
}

absl::Status Pool(Gpu& gpu, const KernelCall& call, Slide::Kind kind) {
  const Window window = ChannelsLastWindow(
      call, ListParam(call, "kernel"), ListParam(call, "strides"), ListParam(call, "dilations"));
  const bool global = window.kernel == window.in && window.pads == Point{} &&
                      Volume(window.out) == 1 && Volume(window.dilations) == 1;
  if (!global || Volume(window.in) == 0) {
    Slide slide = {};
    slide.kind = kind;
    return LaunchSlide(gpu, call, window, slide);
  }
  return Reduce(gpu, Grouping::Along({window.batch, Volume(window.in), window.in_channels}, {1}),
                kind == Slide::Kind::kAverage ? ReduceOp::kMean : ReduceOp::kMax,
                FloatsOf(call.inputs[0]), FloatsOf(call.outputs[0]), *call.scratch);
}

}  // namespace

Window ChannelsLastWindow(const KernelCall& call, const Shape& kernel, const Shape& strides,
                          const Shape& dilations) {
  const Shape &in = call.inputs[0].shape, &out = call.outputs[0].shape;
  const int64_t axes = std::ssize(in) - 2;
  return {.batch = in[0],
          .in_channels = in.back(),
          .out_channels = out.back(),
          .in = LastAxes({in.begin(), in.end() - 1}, axes, 1),
          .out = LastAxes({out.begin(), out.end() - 1}, axes, 1),
          .kernel = LastAxes(kernel, axes, 1),
          .strides = LastAxes(strides, axes, 1),
          .dilations = LastAxes(dilations, axes, 1),
          .pads = LastAxes(ListParam(call, "pads_begin"), axes, 0)};
}

absl::Status LaunchSlide(Gpu& gpu, const KernelCall& call, const Window& window, Slide slide) {
  SP_RETURN_IF_ERROR(CheckFits(call));
  SP_ASSIGN_OR_RETURN(slide.y, AxisOf(window, 1));
  SP_ASSIGN_OR_RETURN(slide.x, AxisOf(window, 2));
  slide.channels = static_cast<int>(window.in_channels);
  slide.in = FloatsOf(call.inputs[0]);
  slide.out = FloatsOf(call.outputs[0]);
  const bool aligned =
      IsAligned(slide.in.data, kVectorBytes) && IsAligned(slide.out.data, kVectorBytes);
  const int width = !aligned || slide.channels % 4 != 0                         ? 1
                    : slide.channels % 8 != 0 || slide.out.dtype == DType::kF32 ? 4
                                                                                : 8;
  slide.packs = Divisor::Of(slide.channels / width);
  const Items items = {CountOf(call.outputs[0]) / width};
  return width == 8   ? gpu.Launch(SlideWindows<8>{items, slide})
         : width == 4 ? gpu.Launch(SlideWindows<4>{items, slide})
                      : gpu.Launch(SlideWindows<1>{items, slide});
}

void AddPoolKernels(FastKernels& table) {
  const auto make = [](const Context& context, const KernelRequest&, Slide::Kind kind) {
    return Calling(context, Pool, kind);
  };
  table.Add({fused::kAveragePool}, make, Slide::Kind::kAverage);
  table.Add({fused::kMaxPool}, make, Slide::Kind::kMaximum);
}

}  // namespace shapeproof::gpu
