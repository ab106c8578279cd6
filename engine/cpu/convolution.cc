// Conv and ConvTranspose as matrix products.

#include <algorithm>
#include <optional>

#include "base/status_macros.h"
#include "engine/cpu/fast_paths.h"
#include "engine/cpu/gemm.h"
#include "engine/cpu/memory.h"
#include "engine/cpu/window_walk.h"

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

class Convolution {
 public:
  Convolution(const CpuContext& cpu, bool transposed, std::optional<PackedLeft> packed)
      : cpu_(cpu), transposed_(transposed), packed_(std::move(packed)) {}

  absl::Status operator()(const KernelCall& call) const {
    SP_ASSIGN_OR_RETURN(const Window window, WindowOf(call));
    const auto filter = FilterShape::Of(call.inputs[1].shape, window.groups, transposed_);
    if (transposed_) return Transposed(DescribeConv<float, true>(call, window), filter);
    const auto body = DescribeConv<float, false>(call, window);
    if (!packed_ && window.in_channels == window.groups && filter.rows == 1) {
      Depthwise(body);
    } else {
      Forward(body, filter);
    }
    return absl::OkStatus();
  }

 private:
  LeftMatrix Filters(const float* weights, const FilterShape& filter, int64_t group) const {
    if (packed_) return packed_->Matrix(group);
    return LeftInPlace(weights + group * filter.rows * filter.depth, filter.strides);
  }

  void Forward(const ConvBody<float, false>& body, const FilterShape& filter) const {
    const Window& window = body.window;
    const GemmSize size = {window.batch * window.groups, filter.rows, Volume(window.out),
                           filter.depth};
    const auto operands = [&](int64_t batch) {
      const int64_t group = batch % window.groups;
      return GemmOperands{
          .a = Filters(body.weights, filter, group),
          .b = body.in + batch * (window.in_channels / window.groups) * Volume(window.in),
          .out = body.out + batch * size.rows * size.columns,
          .row_bias = body.bias != nullptr ? body.bias + group * size.rows : nullptr};
    };
    Gemm(cpu_, size, operands, [&](const float* in, const PanelSpan& span, float* panel) {
      UnfoldPanel(window, in, span, panel);
    });
  }

  // With one filter for each channel, nothing would reuse a panel.
  void Depthwise(const ConvBody<float, false>& body) const {
    const Window& window = body.window;
    const int64_t taps = Volume(window.kernel);
    const int64_t step = window.strides[2];
    const auto convolve = [&](int64_t plane) {
      const int64_t channel = plane % window.groups;
      const float* in = body.in + plane * Volume(window.in);
      float* out = body.out + plane * Volume(window.out);
      std::fill_n(out, Volume(window.out), body.bias != nullptr ? body.bias[channel] : 0);
      ForEachTapRow(window, window.out, window.in,
                    [&](int64_t tap, int64_t to, int64_t from, int64_t length) {
                      const float weight = body.weights[channel * taps + tap];
                      for (int64_t i = 0; i < length; ++i)
                        out[to + i] += weight * in[from + i * step];
                    });
    };
    cpu_.pool.ForRanges(window.batch * window.groups, taps * Volume(window.out),
                        [&](int64_t begin, int64_t end) {
                          for (int64_t plane = begin; plane < end; ++plane) convolve(plane);
                        });
  }

  // A product gives what each input position sends through each tap; those are then added up.
  absl::Status Transposed(const ConvBody<float, true>& body, const FilterShape& filter) const {
    const Window& window = body.window;
    const int64_t taps = Volume(window.kernel);
    const int64_t step = window.strides[2];
    const GemmSize size = {window.groups, filter.rows, Volume(window.in), filter.depth};
    SP_ASSIGN_OR_RETURN(const auto sent, AllocateFloats({size.batches, size.rows, size.columns}));
    for (int64_t image = 0; image < window.batch; ++image) {
      const auto operands = [&](int64_t group) {
        return GemmOperands{
            .a = Filters(body.weights, filter, group),
            .b = body.in + (image * window.groups + group) * size.depth * size.columns,
            .out = sent.get() + group * size.rows * size.columns};
      };
      Gemm(cpu_, size, operands, [&](const float* in, const PanelSpan& span, float* panel) {
        CopyPanel(in, {size.columns, 1}, span, panel);
      });
      const auto collect = [&](int64_t channel) {
        float* out = body.out + (image * window.out_channels + channel) * Volume(window.out);
        std::fill_n(out, Volume(window.out), body.bias != nullptr ? body.bias[channel] : 0);
        ForEachTapRow(window, window.in, window.out,
                      [&](int64_t tap, int64_t from, int64_t to, int64_t length) {
                        const float* terms =
                            sent.get() + (channel * taps + tap) * size.columns + from;
                        for (int64_t i = 0; i < length; ++i) out[to + i * step] += terms[i];
                      });
      };
      cpu_.pool.ForRanges(window.out_channels, 4 * taps * size.columns,
                          [&](int64_t begin, int64_t end) {
                            for (int64_t channel = begin; channel < end; ++channel)
                              collect(channel);
                          });
    }
    return absl::OkStatus();
  }

  const CpuContext& cpu_;
  bool transposed_;
  std::optional<PackedLeft> packed_;
};

// Nothing if the weights are not constant, or are better read in place.
absl::StatusOr<std::optional<PackedLeft>> PackFilters(const KernelRequest& request,
                                                      bool transposed) {
  const StoredTensor* weights = ConstantWeights(request, 1);
  // Params come only with a launch, so the groups are taken from the attribute.
  const auto groups = AttributeOr<int64_t>(AttributesOf(request), "group", 1);
  if (weights == nullptr || weights->shape.size() < 3 || groups < 1 ||
      weights->shape[0] % groups != 0) {
    return std::nullopt;
  }
  const auto filter = FilterShape::Of(weights->shape, groups, transposed);
  if (filter.rows == 1) return std::nullopt;
  SP_ASSIGN_OR_RETURN(const Tensor tensor, weights->load());
  return PackedLeft::Pack(tensor.as<float>(), filter.strides, groups, filter.rows, filter.depth);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Kernel>> CreateConvolution(const CpuContext& cpu,
                                                          const KernelRequest& request) {
  const bool transposed = request.op == "ConvTranspose";
  if ((!transposed && request.op != "Conv") || InputDType(request, 0) != DType::kF32)
    return nullptr;
  SP_ASSIGN_OR_RETURN(std::optional<PackedLeft> packed, PackFilters(request, transposed));
  const int unread_input = packed ? 1 : -1;
  return KernelOf(Convolution(cpu, transposed, std::move(packed)), unread_input);
}

}  // namespace shapeproof
