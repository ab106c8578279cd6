#include "engine/backends/cpu/operators/simd_byte_scales.h"

#include <algorithm>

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
            hn::Set(kWords, code.zero - code.flip - hwy::BitCastScalar<int32_t>(kWhole)),
            code.flip != 0};
  }

  // Within the range of the bytes' own dtype.
  HWY_INLINE Words Round(Floats steps) const {
    // With the bound first, a NaN gives the bound.
    const Floats inside = hn::Min(AtLeast(low, steps), high);
    return hn::Add(hn::BitCast(kWords, hn::Add(inside, Splat(kWhole))), shift);
  }

  HWY_INLINE void Store(Floats steps, uint8_t* out, int64_t size) const {
    const auto words = hn::BitCast(hn::RebindToUnsigned<FloatTag>(), Round(steps));
    StoreSome(hn::TruncateTo(kBytes, words), kBytes, out, size);
  }

  HWY_INLINE void StoreTwo(Floats first, Floats second, uint8_t* out) const {
#if HWY_TARGET == HWY_SCALAR
    Store(first, out, 1);
    Store(second, out + 1, 1);
#else
    const hn::ScalableTag<int16_t> halves;
    const hn::Rebind<uint8_t, decltype(halves)> bytes;
    const auto both = hn::OrderedDemote2To(halves, Round(first), Round(second));
    hn::StoreU(is_signed
                   ? hn::BitCast(bytes, hn::DemoteTo(hn::RebindToSigned<decltype(bytes)>(), both))
                   : hn::DemoteTo(bytes, both),
               bytes, out);
#endif
  }

  Floats low, high;
  Words shift;
  bool is_signed;
};

void QuantizeRow(const float* in, int64_t size, ByteScale code, uint8_t* out) {
  const Quantizer quantizer = Quantizer::Of(code);
  const Floats scale = Splat(code.scale);
  int64_t i = 0;
  for (; i + 2 * kLanes <= size; i += 2 * kLanes) {
    quantizer.StoreTwo(hn::Div(LoadFloats(in + i), scale),
                       hn::Div(LoadFloats(in + i + kLanes), scale), out + i);
  }
  for (; i < size; i += kLanes)
    quantizer.Store(hn::Div(LoadSome(kTag, in + i, size - i), scale), out + i, size - i);
}

HWY_INLINE Words StepsFrom(Bytes bytes, uint8_t flip, int32_t zero) {
  return hn::Sub(hn::PromoteTo(kWords, hn::Xor(bytes, hn::Set(kBytes, flip))),
                 hn::Set(kWords, zero));
}

void DequantizeRow(const uint8_t* in, int64_t size, ByteScale code, float* out) {
  for (int64_t i = 0; i < size; i += kLanes) {
    const Words steps = StepsFrom(LoadSome(kBytes, in + i, size - i), code.flip, code.zero);
    StoreSome(hn::Mul(hn::ConvertTo(kTag, steps), Splat(code.scale)), kTag, out + i, size - i);
  }
}

// The terms of one vector of columns.
struct LaneTerms {
  static HWY_INLINE LaneTerms Of(const PanelSums& panel, const ColumnTerms& terms, int64_t lane) {
    const auto load = [&](auto tag, auto numbers, auto otherwise) SP_VECTOR_LAMBDA {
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
  const Quantizer quantizer = Quantizer::Of(output.code);
  const Floats inverse = Splat(1 / output.code.scale);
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
    if constexpr (Form == SumsAs::kBytes) {
      quantizer.StoreTwo(hn::Mul(x[0], inverse), hn::Mul(x[1], inverse),
                         static_cast<uint8_t*>(output.data) + start);
    } else {
      StoreFloats(x[0], static_cast<float*>(output.data) + start);
      StoreFloats(x[1], static_cast<float*>(output.data) + start + kLanes);
    }
  }
}

void FinishPanel(const PanelSums& panel, const ColumnTerms& terms, const SumsOutput& output,
                 int64_t start, int64_t stride) {
  (output.form == SumsAs::kBytes ? FinishAs<SumsAs::kBytes>
   : output.form == SumsAs::kReals
       ? FinishAs<SumsAs::kReals>
       : FinishAs<SumsAs::kIntegers>)(panel, terms, output, start, stride);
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

constexpr SimdByteScales kKernels = {RangeOf,   QuantizeRow, DequantizeRow,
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
