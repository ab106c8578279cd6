// Operators from bytes to bytes. Each gives what its float form would, between a DequantizeLinear
// and a QuantizeLinear.

#include <array>
#include <functional>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/operators/quantized.h"
#include "engine/backends/cpu/operators/simd_byte_sums.h"
#include "engine/backends/portable/placement.h"
#include "engine/backends/portable/reduce.h"
#include "engine/backends/portable/unary_function.h"
#include "engine/backends/quantized_steps.h"

namespace shapeproof {
namespace {

// How a tensor's bytes stand for reals. With its top bit flipped, an i8 orders as a u8 does, so one
// kernel serves both.
struct ByteCode {
  // For the scale at this input, and the zero point at the next.
  ByteCode(const CpuCall& c, size_t input)
      : flip(c.Out(0).dtype == DType::kI8 ? 128 : 0),
        zero(static_cast<int>(Reals(c.In(input + 1)).Or(0, 0)) + flip),
        scale(static_cast<float>(Reals(c.In(input))[0])) {}

  int Steps(uint8_t byte) const { return (byte ^ flip) - zero; }
  float Real(uint8_t byte) const { return static_cast<float>(Steps(byte)) * scale; }
  uint8_t Byte(float real) const {
    return Quantized<uint8_t>(real / scale, static_cast<float>(zero)) ^ flip;
  }

  ByteScale ForVectors() const { return {scale, zero, static_cast<uint8_t>(flip)}; }

  int flip, zero;
  float scale;
};

using ByteTable = std::array<uint8_t, 256>;

template <typename Function = std::identity>
ByteTable TableOf(const ByteCode& from, const ByteCode& to, const Function& function = {}) {
  ByteTable table;
  for (size_t i = 0; i < table.size(); ++i) table[i] = to.Byte(function(from.Real(i)));
  return table;
}

void LookUp(const ByteTable& table, const uint8_t* in, int64_t count, uint8_t* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = table[in[i]];
}

template <UnaryOp Op>
absl::Status QLinearFunction(const CpuCall& c) {
  const float alpha = c.Float("alpha");
  const ByteTable table =
      TableOf({c, 1}, {c, 3}, [&](float x) { return ApplyUnary(Op, x, alpha); });
  c.ForRanges(ElementCount(c.Out(0).shape), 1, [&](int64_t begin, int64_t end) {
    LookUp(table, Elements<uint8_t>(c.In(0)) + begin, end - begin,
           Elements<uint8_t>(c.Out(0)) + begin);
  });
  return absl::OkStatus();
}

template <ByteArithmetic SimdByteScales::*Op>
absl::Status QLinearArithmetic(const CpuCall& c) {
  const ByteCode a_code(c, 1), b_code(c, 4), y_code(c, 6);
  const Layout<2> layout = BroadcastLayout(c.Out(0).shape, c.In(0).shape, c.In(3).shape);
  const ByteArithmetic combine = SelectSimdByteScales().*Op;
  ForEachRun(c.cpu, layout, 1, [&](int64_t first, Layout<2>::Offsets at, int64_t length) {
    constexpr int64_t kBlock = 4096;
    uint8_t repeated[2][kBlock];
    for (int64_t i = 0; i < length; i += kBlock) {
      const int64_t size = std::min(kBlock, length - i);
      const auto read = [&](size_t side, const ByteCode& code) {
        const uint8_t* bytes = Elements<uint8_t>(c.In(3 * side)) + at[side];
        if (layout.inner_strides()[side] != 0) return CodedBytes{bytes + i, code.ForVectors()};
        std::fill_n(repeated[side], size, *bytes);
        return CodedBytes{repeated[side], code.ForVectors()};
      };
      combine(read(0, a_code), read(1, b_code), size, y_code.ForVectors(),
              Elements<uint8_t>(c.Out(0)) + first + i);
    }
  });
  return absl::OkStatus();
}

absl::Status QLinearWhere(const CpuCall& c) {
  const ByteTable if_true = TableOf({c, 2}, {c, 7}), if_false = TableOf({c, 5}, {c, 7});
  const auto *condition = Elements<uint8_t>(c.In(0)), *x = Elements<uint8_t>(c.In(1)),
             *y = Elements<uint8_t>(c.In(4));
  const Layout<3> layout =
      BroadcastLayout(c.Out(0).shape, c.In(0).shape, c.In(1).shape, c.In(4).shape);
  ForEachRun(c.cpu, layout, 4, [&](int64_t first, Layout<3>::Offsets at, int64_t length) {
    const Layout<3>::Offsets steps = layout.inner_strides();
    uint8_t* out = Elements<uint8_t>(c.Out(0)) + first;
    for (int64_t i = 0; i < length; ++i) {
      out[i] = condition[at[0] + i * steps[0]] != 0 ? if_true[x[at[1] + i * steps[1]]]
                                                    : if_false[y[at[2] + i * steps[2]]];
    }
  });
  return absl::OkStatus();
}

absl::Status QLinearConcat(const CpuCall& c) {
  const int64_t axis = c.Param("axis");
  const AroundAxis whole = AroundAxis::Of(c.Out(0).shape, axis);
  uint8_t* out = Elements<uint8_t>(c.Out(0));
  for (size_t input = 2; input < c.call.inputs.size(); input += 3) {
    const ByteTable table = TableOf({c, input + 1}, {c, 0});
    const int64_t size = c.In(input).shape[axis] * whole.inner;
    c.ForEach(whole.outer, size, [&](int64_t row) {
      LookUp(table, Elements<uint8_t>(c.In(input)) + row * size, size,
             out + row * whole.length * whole.inner);
    });
    out += size;
  }
  return absl::OkStatus();
}

absl::Status QLinearSoftmax(const CpuCall& c) {
  const ByteCode x_code(c, 1), y_code(c, 3);
  const Grouping grouping = ReducedGroups(c.call);
  // By how many steps an element lies below the greatest of its group.
  std::array<float, 256> weights;
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] = std::exp(-static_cast<float>(i) * std::fabs(x_code.scale));
  }
  const int order = x_code.flip ^ (x_code.scale < 0 ? 255 : 0);
  const int64_t size = grouping.members.count;
  c.ForEach(grouping.groups.count, 8 * size, [&](int64_t group) {
    const uint8_t* x = Elements<uint8_t>(c.In(0)) + grouping.Start(group);
    uint8_t* y = Elements<uint8_t>(c.Out(0)) + grouping.Start(group);
    const auto level = [&](int64_t i) { return x[grouping.Member(i)] ^ order; };
    int peak = 0;
    double total = 0;
    for (int64_t i = 0; i < size; ++i) peak = std::max(peak, level(i));
    for (int64_t i = 0; i < size; ++i) total += weights[peak - level(i)];
    for (int64_t i = 0; i < size; ++i) {
      y[grouping.Member(i)] = y_code.Byte(static_cast<float>(weights[peak - level(i)] / total));
    }
  });
  return absl::OkStatus();
}

uint8_t MeanByte(const ByteCode& from, const ByteCode& to, int64_t steps, double count) {
  return to.Byte(static_cast<float>(static_cast<double>(steps) * from.scale / count));
}

absl::Status QLinearGlobalAveragePool(const CpuCall& c) {
  const ByteCode x_code(c, 1), y_code(c, 3);
  const Grouping grouping = ReducedGroups(c.call);
  const int64_t size = grouping.members.count;
  // An image's points are evenly spaced in either layout.
  const int64_t stride = size > 1 ? grouping.Member(1) : 0;
  c.ForEach(grouping.groups.count, size, [&](int64_t group) {
    const uint8_t* x = Elements<uint8_t>(c.In(0)) + grouping.Start(group);
    int64_t steps = 0;
    for (int64_t i = 0; i < size; ++i) steps += x_code.Steps(x[i * stride]);
    Elements<uint8_t>(c.Out(0))[group] = MeanByte(x_code, y_code, steps, static_cast<double>(size));
  });
  return absl::OkStatus();
}

// Each output is reduce(window, for_each), and for_each(visit) hands `visit` each byte in reach.
template <typename Reduce>
absl::Status PoolBytes(const CpuCall& c, bool channels_last, const Reduce& reduce) {
  SP_ASSIGN_OR_RETURN(const Window window, WindowOf(c.call, channels_last));
  const int64_t channels = window.in_channels, points = Volume(window.out);
  const ImageSteps from = ImageSteps::Of(channels, window.in, channels_last);
  const ImageSteps to = ImageSteps::Of(channels, window.out, channels_last);
  c.ForEach(ElementCount(c.Out(0).shape), 4 * Volume(window.KernelInside()), [&](int64_t i) {
    const int64_t point = i / to.point % points;
    const uint8_t* x =
        Elements<uint8_t>(c.In(0)) + from.Start(i / to.image, i / to.channel % channels);
    Elements<uint8_t>(c.Out(0))[i] = reduce(window, [&](const auto& visit) {
      window.ForEachTap<false>(
          point, [&](int64_t /*tap*/, int64_t source) { visit(x[source * from.point]); });
    });
  });
  return absl::OkStatus();
}

// Unlike AveragePool, it counts with the padding the part of a window that lies past it.
absl::Status QLinearAveragePool(const CpuCall& c) {
  const ByteCode x_code(c, 1), y_code(c, 3);
  const bool counts_padding = c.Flag("count_include_pad");
  return PoolBytes(c, c.Flag("channels_last"), [&](const Window& window, const auto& for_each) {
    int64_t steps = 0;
    double taps = 0, whole = 1;
    for_each([&](uint8_t byte) {
      steps += x_code.Steps(byte);
      ++taps;
    });
    for (const int64_t size : window.kernel) whole *= static_cast<double>(size);
    return MeanByte(x_code, y_code, steps, counts_padding ? whole : std::max(taps, 1.0));
  });
}

absl::Status NhwcMaxPool(const CpuCall& c) {
  SP_ASSIGN_OR_RETURN(const Window window, WindowOf(c.call, true));
  const int64_t channels = window.in_channels, points = Volume(window.out);
  const uint8_t flip = FlipOf(c.In(0));
  const auto raise = SelectSimdByteSums().raise;
  c.ForEach(window.batch * points, Volume(window.KernelInside()) * (channels / 8 + 4),
            [&](int64_t i) {
              const uint8_t* image =
                  Elements<uint8_t>(c.In(0)) + i / points * Volume(window.in) * channels;
              uint8_t* peaks = Elements<uint8_t>(c.Out(0)) + i * channels;
              std::fill_n(peaks, channels, flip);
              window.ForEachTap<false>(i % points, [&](int64_t /*tap*/, int64_t source) {
                raise(image + source * channels, channels, flip, peaks);
              });
            });
  return absl::OkStatus();
}

absl::Status TakesPoolWindow(const KernelRequest& request) { return CheckWindowAxes(request, 1); }

}  // namespace

CpuKernels QuantizedActivationKernels() {
  return {{"com.microsoft.QLinearSigmoid", QLinearFunction<UnaryOp::kSigmoid>},
          {"com.microsoft.QLinearLeakyRelu", QLinearFunction<UnaryOp::kLeakyRelu>},
          {"com.microsoft.QLinearAdd", QLinearArithmetic<&SimdByteScales::add>},
          {"com.microsoft.QLinearMul", QLinearArithmetic<&SimdByteScales::multiply>},
          {fused::kQuantizedAdd, QLinearArithmetic<&SimdByteScales::add>},
          {fused::kQuantizedMul, QLinearArithmetic<&SimdByteScales::multiply>},
          {fused::kQuantizedMaxPool, NhwcMaxPool},
          {"com.microsoft.QLinearWhere", QLinearWhere},
          {"com.microsoft.QLinearConcat", QLinearConcat},
          {"com.microsoft.QLinearSoftmax", QLinearSoftmax},
          {"com.microsoft.QLinearGlobalAveragePool", QLinearGlobalAveragePool},
          {"com.microsoft.QLinearAveragePool", QLinearAveragePool},
          {"com.microsoft.NhwcMaxPool", NhwcMaxPool, TakesPoolWindow}};
}

}  // namespace shapeproof
