#include "engine/backends/cpu/operators/simd_byte_scales.h"

#include <algorithm>
#include <cmath>

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/operators/simd_byte_scales.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<FloatTag> kWords;
constexpr hn::Rebind<uint8_t, FloatTag> kBytes;
using Words = hn::Vec<decltype(kWords)>;
using Bytes = hn::Vec<decltype(kBytes)>;

// The first `size` lanes, or all.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadSome(Tag tag, const hn::TFromD<Tag>* in, int64_t size) {
  return size >= kLanes ? hn::LoadU(tag, in) : hn::LoadN(tag, in, size);
}

template <typename Tag>
HWY_INLINE void StoreSome(hn::Vec<Tag> values, Tag tag, hn::TFromD<Tag>* out, int64_t size) {
  size >= kLanes ? hn::StoreU(values, tag, out) : hn::StoreN(values, tag, out, size);
}

RealRange RangeOf(const float* in, int64_t size) {
  Floats lows[2] = {Splat(0), Splat(0)}, highs[2] = {Splat(0), Splat(0)};
  const auto take = [&](int chain, Floats x) SP_VECTOR_LAMBDA {
    lows[chain] = AtMost(lows[chain], x);
    highs[chain] = AtLeast(highs[chain], x);
  };
  int64_t i = 0;
  for (; i + 2 * kLanes <= size; i += 2 * kLanes) {
    take(0, LoadFloats(in + i));
    take(1, LoadFloats(in + i + kLanes));
  }
  for (; i < size; i += kLanes) take(0, LoadSome(kTag, in + i, size - i));
  return {hn::ReduceMin(kTag, hn::Min(lows[0], lows[1])),
          hn::ReduceMax(kTag, hn::Max(highs[0], highs[1]))};
}

struct Quantizer {
  // Adding it rounds to an integer, and leaves that in the low bits.
  static constexpr float kWhole = 0x1.8p23F;

  static HWY_INLINE Quantizer Of(ByteScale code) {
    return {Splat(static_cast<float>(-code.zero)), Splat(static_cast<float>(255 - code.zero)),
            hn::Set(kWords, code.zero - hwy::BitCastScalar<int32_t>(kWhole)), code.flip};
  }

  // Before the flip.
  HWY_INLINE Words Round(Floats steps) const {
    // With the bound first, a NaN gives the bound.
    const Floats inside = hn::Min(AtLeast(low, steps), high);
    return hn::Add(hn::BitCast(kWords, hn::Add(inside, Splat(kWhole))), shift);
  }

  HWY_INLINE void Store(Floats steps, uint8_t* out, int64_t size) const {
    const auto words = hn::BitCast(hn::RebindToUnsigned<FloatTag>(), Round(steps));
    StoreSome(hn::Xor(hn::TruncateTo(kBytes, words), hn::Set(kBytes, flip)), kBytes, out, size);
  }

  // Each line gets `size` bytes, or all those of its two vectors.
  HWY_INLINE void StoreLines(const Floats (&steps)[4], uint8_t* first, uint8_t* second,
                             int64_t size = 2 * kLanes) const {
#if HWY_TARGET == HWY_SCALAR
    for (int64_t i = 0; i < size; ++i)
      Store(steps[i], first + i, 1), Store(steps[2 + i], second + i, 1);
#else
    const hn::ScalableTag<int16_t> halves;
    const hn::ScalableTag<uint8_t> all;
    const hn::Half<decltype(all)> line;
    const auto bytes = hn::Xor(
        hn::OrderedDemote2To(all, hn::OrderedDemote2To(halves, Round(steps[0]), Round(steps[1])),
                             hn::OrderedDemote2To(halves, Round(steps[2]), Round(steps[3]))),
        hn::Set(all, flip));
    if (size == 2 * kLanes) {
      hn::StoreU(hn::LowerHalf(line, bytes), line, first);
      hn::StoreU(hn::UpperHalf(line, bytes), line, second);
    } else {
      hn::StoreN(hn::LowerHalf(line, bytes), line, first, size);
      hn::StoreN(hn::UpperHalf(line, bytes), line, second, size);
    }
#endif
  }

  Floats low, high;
  Words shift;
  uint8_t flip;
};

// Quantises the reals that make(place, how many are left) gives, a vector at a time.
template <typename Make>
HWY_INLINE void QuantizeEach(int64_t size, ByteScale code, uint8_t* out, const Make& make) {
  const Quantizer quantizer = Quantizer::Of(code);
  const Floats scale = Splat(code.scale);
  int64_t i = 0;
  for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
    Floats steps[4];
    SP_UNROLL
    for (int v = 0; v < 4; ++v) steps[v] = hn::Div(make(i + v * kLanes, kLanes), scale);
    quantizer.StoreLines(steps, out + i, out + i + 2 * kLanes);
  }
  for (; i < size; i += kLanes)
    quantizer.Store(hn::Div(make(i, size - i), scale), out + i, size - i);
}

void QuantizeRow(const float* in, int64_t size, ByteScale code, uint8_t* out) {
  QuantizeEach(size, code, out, [&](int64_t i, int64_t left) SP_VECTOR_LAMBDA {
    return LoadSome(kTag, in + i, left);
  });
}

HWY_INLINE Words StepsFrom(Bytes bytes, uint8_t flip, int32_t zero) {
  return hn::Sub(hn::Xor(hn::PromoteTo(kWords, bytes), hn::Set(kWords, flip)),
                 hn::Set(kWords, zero));
}

HWY_INLINE Floats RealsOf(const CodedBytes& in, int64_t i, int64_t left) {
  const Words steps = StepsFrom(LoadSome(kBytes, in.data + i, left), in.code.flip, in.code.zero);
  // Unlike a bare product, the compiler does not fuse this with a sum that follows.
  return hn::MulAdd(hn::ConvertTo(kTag, steps), Splat(in.code.scale), Splat(-0.0F));
}

void DequantizeRow(const uint8_t* in, int64_t size, ByteScale code, float* out) {
  for (int64_t i = 0; i < size; i += kLanes)
    StoreSome(RealsOf({in, code}, i, size - i), kTag, out + i, size - i);
}

template <bool Adds>
void CombineBytes(CodedBytes a, CodedBytes b, int64_t size, ByteScale code, uint8_t* out) {
  QuantizeEach(size, code, out, [&](int64_t i, int64_t left) SP_VECTOR_LAMBDA {
    const Floats x = RealsOf(a, i, left), y = RealsOf(b, i, left);
    return Adds ? hn::Add(x, y) : hn::Mul(x, y);
  });
}

// The terms of one vector of columns.
struct LaneTerms {
  static HWY_INLINE LaneTerms Of(const PanelSums& panel, const ColumnTerms& terms, int64_t lane) {
    const auto load = [&](auto tag, auto numbers, auto otherwise) SP_VECTOR_LAMBDA {
      if (lane >= panel.columns) return hn::Zero(tag);
      if (numbers.step == 0)
        return hn::Set(tag, numbers.data != nullptr ? *numbers.data : otherwise);
      return LoadSome(tag, numbers.data + panel.first_column + lane, panel.columns - lane);
    };
    const Floats scales = hn::Mul(Splat(terms.scale), load(kTag, terms.scales, 1.0F));
    return {StepsFrom(load(kBytes, terms.zeros, uint8_t{0}), panel.flip, panel.centre),
            load(kWords, terms.offsets, 0), hn::Div(scales, Splat(terms.divisor)),
            load(kTag, terms.bias, -0.0F)};
  }

  HWY_INLINE Floats Result(const int32_t* sums, const int32_t* row_sums, int64_t row,
                           SumsAs form) const {
    Words sum = hn::Add(hn::LoadU(kWords, sums), offsets);
    if (row_sums != nullptr) sum = hn::Sub(sum, hn::Mul(zeros, hn::Set(kWords, row_sums[row])));
    return form == SumsAs::kIntegers ? hn::BitCast(kTag, sum)
                                     : hn::MulAdd(hn::ConvertTo(kTag, sum), factors, bias);
  }

  Words zeros, offsets;
  Floats factors, bias;
};

void ScaleSums(const PanelSums& shared, const ColumnTerms& terms, SumsAs form, float* out) {
  const PanelSums panel = shared;
  for (int64_t lane = 0; lane < panel.columns; lane += kLanes) {
    const LaneTerms lanes = LaneTerms::Of(panel, terms, lane);
    for (int64_t row = 0, at = lane; row < panel.rows; ++row, at += panel.stride)
      StoreFloats(lanes.Result(panel.sums + at, panel.row_sums, row, form), out + at);
  }
}

template <SumsAs Form>
void FinishAs(const PanelSums& panel, const ColumnTerms& terms, const SumsOutput& shared,
              int64_t start, int64_t stride) {
  const SumsOutput output = shared;
  const LaneTerms lanes[] = {LaneTerms::Of(panel, terms, 0), LaneTerms::Of(panel, terms, kLanes)};
  const Floats low = Splat(output.activation.low), high = Splat(output.activation.high);
  const bool clamps = output.activation.clamps();
  const int32_t *sums = panel.sums, *row_sums = panel.row_sums;
  for (int64_t row = 0, rows = panel.rows; row < rows; ++row, start += stride) {
    Floats x[2];
    SP_UNROLL
    for (int v = 0; v < 2; ++v, sums += kLanes) x[v] = lanes[v].Result(sums, row_sums, row, Form);
    if (output.addend != nullptr) {
      x[0] = hn::Add(x[0], LoadFloats(output.addend + start));
      x[1] = hn::Add(x[1], LoadFloats(output.addend + start + kLanes));
    }
    if (clamps) x[0] = Clip(x[0], low, high), x[1] = Clip(x[1], low, high);
    StoreFloats(x[0], static_cast<float*>(output.data) + start);
    StoreFloats(x[1], static_cast<float*>(output.data) + start + kLanes);
  }
}

// The output's scale goes into the terms, and the activation into the quantiser's bounds. A `Plain`
// panel is whole, and has neither row sums nor an addend.
template <bool Plain, bool Offsets>
void FinishAsBytes(const PanelSums& shared_panel, const ColumnTerms& terms,
                   const SumsOutput& output, int64_t start, int64_t stride) {
  const PanelSums panel = shared_panel;
  const Floats inverse = Splat(1 / output.code.scale);
  LaneTerms lanes[] = {LaneTerms::Of(panel, terms, 0), LaneTerms::Of(panel, terms, kLanes)};
  SP_UNROLL
  for (LaneTerms& lane : lanes) {
    lane.factors = hn::Mul(lane.factors, inverse), lane.bias = hn::Mul(lane.bias, inverse);
    if (!Offsets) lane.offsets = hn::Zero(kWords);
  }
  Quantizer quantizer = Quantizer::Of(output.code);
  const auto end = [&](float real) SP_VECTOR_LAMBDA {
    const Floats clamped =
        Clip(Splat(real), Splat(output.activation.low), Splat(output.activation.high));
    return Clip(hn::Mul(clamped, inverse), quantizer.low, quantizer.high);
  };
  const Floats one_end = end(-INFINITY), other_end = end(INFINITY);
  quantizer.low = hn::Min(one_end, other_end), quantizer.high = hn::Max(one_end, other_end);
  const float* addend = Plain ? nullptr : output.addend;
  uint8_t* out = static_cast<uint8_t*>(output.data) + start;
  for (int64_t top = 0; top < panel.rows; top += 2) {
    const int64_t rows[] = {top, std::min(top + 1, panel.rows - 1)};
    Floats steps[4];
    SP_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int64_t row = rows[i / 2], lane = i % 2 * kLanes;
      steps[i] = lanes[i % 2].Result(panel.sums + row * 2 * kLanes + lane,
                                     Plain ? nullptr : panel.row_sums, row, SumsAs::kBytes);
      if (addend == nullptr || lane >= panel.columns) continue;
      steps[i] =
          hn::MulAdd(LoadSome(kTag, addend + start + row * stride + lane, panel.columns - lane),
                     inverse, steps[i]);
    }
    quantizer.StoreLines(steps, out + rows[0] * stride, out + rows[1] * stride,
                         Plain ? 2 * kLanes : panel.columns);
  }
}

void FinishPanel(const PanelSums& panel, const ColumnTerms& terms, const SumsOutput& output,
                 int64_t start, int64_t stride) {
  const bool plain =
      panel.columns == 2 * kLanes && panel.row_sums == nullptr && output.addend == nullptr;
  (output.form == SumsAs::kReals      ? FinishAs<SumsAs::kReals>
   : output.form == SumsAs::kIntegers ? FinishAs<SumsAs::kIntegers>
   : !plain                           ? FinishAsBytes<false, true>
   : terms.offsets.data != nullptr
       ? FinishAsBytes<true, true>
       : FinishAsBytes<true, false>)(panel, terms, output, start, stride);
}

void WriteLines(ResultLines lines, const SumsOutput& shared, int64_t start, int64_t stride) {
  const SumsOutput output = shared;
  const Activation& activation = output.activation;
  // Calls visit(a vector of a line, its place in the output, how many of the line are left).
  const auto for_each = [&](const auto& visit) SP_VECTOR_LAMBDA {
    for (int64_t line = 0; line < lines.count; ++line) {
      for (int64_t i = 0; i < lines.length; i += kLanes)
        visit(lines.data + line * lines.stride + i, start + line * stride + i, lines.length - i);
    }
  };
  if (output.addend != nullptr) {
    for_each([&](float* x, int64_t at, int64_t size) SP_VECTOR_LAMBDA {
      StoreFloats(hn::Add(LoadFloats(x), LoadSome(kTag, output.addend + at, size)), x);
    });
  }
  if (activation.clamps()) {
    for_each([&](float* x, int64_t, int64_t) SP_VECTOR_LAMBDA {
      StoreFloats(Clip(LoadFloats(x), Splat(activation.low), Splat(activation.high)), x);
    });
  }
  if (activation.curve != nullptr)
    activation.curve(lines.data, lines.data, lines.count * lines.stride);
  if (output.form == SumsAs::kBytes) {
    const Quantizer quantizer = Quantizer::Of(output.code);
    const Floats inverse = Splat(1 / output.code.scale);
    return for_each([&](const float* x, int64_t at, int64_t size) SP_VECTOR_LAMBDA {
      quantizer.Store(hn::Mul(LoadFloats(x), inverse), static_cast<uint8_t*>(output.data) + at,
                      size);
    });
  }
  for_each([&](const float* x, int64_t at, int64_t size) SP_VECTOR_LAMBDA {
    StoreSome(LoadFloats(x), kTag, static_cast<float*>(output.data) + at, size);
  });
}

constexpr SimdByteScales kKernels = {
    RangeOf,   QuantizeRow, DequantizeRow, CombineBytes<true>, CombineBytes<false>,
    ScaleSums, WriteLines,  FinishPanel};

const SimdByteScales* ByteScalesForTarget() { return &kKernels; }

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(ByteScalesForTarget);

const SimdByteScales& SelectSimdByteScales() {
  return *HWY_DYNAMIC_DISPATCH(ByteScalesForTarget)();
}

}  // namespace shapeproof
#endif
