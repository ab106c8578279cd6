// Conv and ConvTranspose with their channels first, as products of the filters and the image.

#include <algorithm>

#include "base/status_macros.h"
#include "engine/backends/cpu/fast_paths.h"
#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/window_walk.h"
#include "engine/backends/portable/long_sums.h"

namespace shapeproof {
namespace {

// One group's weights, as the left matrix of a product.
struct FilterShape {
  int64_t rows, depth;
  MatrixStrides strides;

  // Conv has a row for each output channel, and ConvTranspose one for each output channel and tap.
  static FilterShape Of(const Shape& weights, int64_t groups, bool transposed) {
    const int64_t outer = weights[0] / groups;
    const int64_t inner = DimProduct(weights, 1, weights.size());
    return transposed ? FilterShape{inner, outer, {1, inner}}
                      : FilterShape{outer, inner, {inner, 1}};
  }
};

// At most so many taps of a ConvTranspose reach one output.
int64_t MostOverlaps(const Window& window) {
  Point overlaps = window.KernelInside();
  for (int axis = 0; axis < kSpatialAxes; ++axis) {
    if (window.dilations[axis] > 1) continue;
    overlaps[axis] = std::min(overlaps[axis], CeilDiv(window.kernel[axis], window.strides[axis]));
  }
  return Volume(overlaps);
}

struct Convolution {
  absl::Status operator()(const KernelCall& call) const {
    SP_ASSIGN_OR_RETURN(const Window window, WindowOf(call));
    const auto filter = FilterShape::Of(call.inputs[1].shape, window.groups, transposed);
    if (transposed)
      return Transposed(DescribeConv<float, true>(call, window), filter, *call.scratch);
    const auto functor = DescribeConv<float, false>(call, window);
    if (window.in_channels == window.groups && filter.rows == 1 && filter.depth <= kStretch) {
      Depthwise(functor);
    } else {
      Forward(functor, filter);
    }
    return absl::OkStatus();
  }

  static LeftMatrix Filters(const float* weights, const FilterShape& filter, int64_t group) {
    return {weights + group * filter.rows * filter.depth, filter.strides.row,
            filter.strides.column};
  }

  void Forward(const ConvFunctor<float, false>& functor, const FilterShape& filter) const {
    const Window& window = functor.window;
    const GemmSize size = {window.batch * window.groups, filter.rows, Volume(window.out),
                           filter.depth};
    for (int64_t image = 0; image < window.batch && functor.bias != nullptr; ++image) {
      cpu.matrices.copy({functor.bias, window.out_channels, size.columns, 1, 0},
                        functor.out + image * window.out_channels * size.columns, size.columns);
    }
    const auto operands = [&](int64_t batch) {
      float* out = functor.out + batch * size.rows * size.columns;
      return GemmOperands{
          .a = Filters(functor.weights, filter, batch % window.groups),
          .b = functor.in + batch * (window.in_channels / window.groups) * Volume(window.in),
          .out = out,
          .out_stride = size.columns,
          .epilogue = {.addend = functor.bias != nullptr ? out : nullptr,
                       .addend_stride = size.columns}};
    };
    Gemm(cpu, size, operands, [&](const float* in, const PanelSpan& span, float* panel) {
      UnfoldPanel(window, in, span, panel);
    });
  }

  // With one filter for each channel, nothing would reuse a panel.
  void Depthwise(const ConvFunctor<float, false>& functor) const {
    const Window& window = functor.window;
    const int64_t taps = Volume(window.kernel);
    const int64_t step = window.strides[2];
    const auto convolve = [&](int64_t plane) {
      const int64_t channel = plane % window.groups;
      const float* in = functor.in + plane * Volume(window.in);
      float* out = functor.out + plane * Volume(window.out);
      std::fill_n(out, Volume(window.out), functor.bias != nullptr ? functor.bias[channel] : 0);
      ForEachTapRow(window, window.out, window.in,
                    [&](int64_t tap, int64_t to, int64_t from, int64_t length) {
                      const float weight = functor.weights[channel * taps + tap];
                      for (int64_t i = 0; i < length; ++i)
                        out[to + i] += weight * in[from + i * step];
                    });
    };
    cpu.pool.ForEach(window.batch * window.groups, taps * Volume(window.out), convolve);
  }

  // A product gives what each input position sends through each tap; those are then added up.
  absl::Status Transposed(const ConvFunctor<float, true>& functor, const FilterShape& filter,
                          Scratch& scratch) const {
    const Window& window = functor.window;
    if (MostOverlaps(window) > kStretch) {
      cpu.pool.ForEach(functor.count(), functor.cost(), functor);
      return absl::OkStatus();
    }
    const int64_t taps = Volume(window.kernel);
    const int64_t step = window.strides[2];
    const GemmSize size = {window.groups, filter.rows, Volume(window.in), filter.depth};
    SP_ASSIGN_OR_RETURN(float* const sent,
                        TakeFloats(scratch, {size.batches, size.rows, size.columns}));
    for (int64_t image = 0; image < window.batch; ++image) {
      const auto operands = [&](int64_t group) {
        return GemmOperands{
            .a = Filters(functor.weights, filter, group),
            .b = functor.in + (image * window.groups + group) * size.depth * size.columns,
            .out = sent + group * size.rows * size.columns,
            .out_stride = size.columns};
      };
      Gemm(cpu, size, operands, [&](const float* in, const PanelSpan& span, float* panel) {
        CopyPanel(cpu, in, {size.columns, 1}, span, panel);
      });
      const auto collect = [&](int64_t channel) {
        float* out = functor.out + (image * window.out_channels + channel) * Volume(window.out);
        std::fill_n(out, Volume(window.out), functor.bias != nullptr ? functor.bias[channel] : 0);
        ForEachTapRow(window, window.in, window.out,
                      [&](int64_t tap, int64_t from, int64_t to, int64_t length) {
                        const float* terms = sent + (channel * taps + tap) * size.columns + from;
                        for (int64_t i = 0; i < length; ++i) out[to + i * step] += terms[i];
                      });
      };
      cpu.pool.ForEach(window.out_channels, 4 * taps * size.columns, collect);
    }
    return absl::OkStatus();
  }

  const CpuContext& cpu;
  bool transposed;
};

}  // namespace

KernelOr CreateConvolution(const CpuContext& cpu, const KernelRequest& request, bool transposed) {
  if (InputDType(request, 0) != DType::kF32) return nullptr;
  return KernelOf(Convolution{cpu, transposed});
}

}  // namespace shapeproof
