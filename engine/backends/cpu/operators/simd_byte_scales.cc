#include "engine/backends/cpu/operators/simd_byte_scales.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/operators/simd_byte_scales.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/operators/simd_byte_vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

using namespace bytes;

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

#if HWY_TARGET != HWY_SCALAR
// The four vectors in turn, saturated.
HWY_INLINE Quads DemoteFour(Sums a, Sums b, Sums c, Sums d) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // These work within blocks of 128 bits, and one permutation makes up for all three.
  const Quads mixed =
      hn::ReorderDemote2To(kU8, hn::ReorderDemote2To(kI16, a, b), hn::ReorderDemote2To(kI16, c, d));
  static constexpr auto kOrder = [] {
    std::array<int32_t, kLanes> order = {};
    for (int i = 0, blocks = kLanes / 4; i < kLanes; ++i) order[i] = i % blocks * 4 + i / blocks;
    return order;
  }();
  return hn::BitCast(kU8, hn::TableLookupLanes(hn::BitCast(kI32, mixed),
                                               hn::SetTableIndices(kI32, kOrder.data())));
#else
  return hn::OrderedDemote2To(kU8, hn::OrderedDemote2To(kI16, a, b),
                              hn::OrderedDemote2To(kI16, c, d));
#endif
}
#endif

struct Quantizer {
  // Adding it rounds to an integer, and leaves that in the low bits.
  static constexpr float kWhole = 0x1.8p23F;

  static HWY_INLINE Quantizer Of(ByteScale code) {
    return {Splat(static_cast<float>(-code.zero)),
            hn::Set(kI32, code.zero - hwy::BitCastScalar<int32_t>(kWhole)), 255, code.flip};
  }

  // Before the flip, and perhaps above `greatest`.
  HWY_INLINE Sums Round(Floats steps) const {
    // With the bound first, a NaN gives the bound.
    return hn::Add(hn::BitCast(kI32, hn::Add(AtLeast(low, steps), Splat(kWhole))), shift);
  }

  // Results will lie between those of these two.
  HWY_INLINE void Narrow(Floats one_end, Floats other_end) {
    greatest = static_cast<uint8_t>(
        std::min<int>(greatest, hn::GetLane(Round(hn::Max(one_end, other_end)))));
    low = hn::Max(low, hn::Min(one_end, other_end));
  }

  HWY_INLINE void Store(Floats steps, uint8_t* out, int64_t size) const {
    const Sums words = hn::Xor(hn::Min(Round(steps), hn::Set(kI32, greatest)), hn::Set(kI32, flip));
    StoreSome(hn::DemoteTo(kLaneBytes, words), kLaneBytes, out, size);
  }

  // Each line gets `size` bytes, or all those of its two vectors.
  HWY_INLINE void StoreLines(const Floats (&steps)[4], uint8_t* first, uint8_t* second,
                             int64_t size = 2 * kLanes) const {
#if HWY_TARGET == HWY_SCALAR
    for (int64_t i = 0; i < size; ++i)
      Store(steps[i], first + i, 1), Store(steps[2 + i], second + i, 1);
#else
    const Quads rounded =
        DemoteFour(Round(steps[0]), Round(steps[1]), Round(steps[2]), Round(steps[3]));
    const Quads both = hn::Xor(hn::Min(rounded, hn::Set(kU8, greatest)), hn::Set(kU8, flip));
    const hn::Half<hn::DFromV<Quads> > line;
    if (size == 2 * kLanes) {
      hn::StoreU(hn::LowerHalf(line, both), line, first);
      hn::StoreU(hn::UpperHalf(line, both), line, second);
    } else {
      hn::StoreN(hn::LowerHalf(line, both), line, first, size);
      hn::StoreN(hn::UpperHalf(line, both), line, second, size);
    }
#endif
  }

  Floats low;
  Sums shift;
  uint8_t greatest, flip;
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

HWY_INLINE Floats RealsOf(const CodedBytes& in, int64_t i, int64_t left) {
  const Floats steps =
      StepReader::Of(in.code.zero, in.code.flip).Read(LoadSome(kLaneBytes, in.data + i, left));
  // Unlike a bare product, the compiler does not fuse this with a sum that follows.
  return hn::MulAdd(steps, Splat(in.code.scale), Splat(-0.0F));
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
    const Sums zeros = hn::PromoteTo(kI32, load(kLaneBytes, terms.zeros, uint8_t{0}));
    return {hn::Sub(hn::Xor(zeros, hn::Set(kI32, panel.flip)), hn::Set(kI32, panel.centre)),
            load(kI32, terms.offsets, 0), hn::Div(scales, Splat(terms.divisor)),
            load(kTag, terms.bias, -0.0F)};
  }

  HWY_INLINE Floats Result(const int32_t* sums, const int32_t* row_sums, int64_t row,
                           SumsAs form) const {
    Sums sum = hn::Add(hn::LoadU(kI32, sums), offsets);
    if (row_sums != nullptr) sum = hn::Sub(sum, hn::Mul(zeros, hn::Set(kI32, row_sums[row])));
    return form == SumsAs::kIntegers ? hn::BitCast(kTag, sum)
                                     : hn::MulAdd(hn::ConvertTo(kTag, sum), factors, bias);
  }

  Sums zeros, offsets;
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
    if (!Offsets) lane.offsets = hn::Zero(kI32);
  }
  Quantizer quantizer = Quantizer::Of(output.code);
  const auto end = [&](float real) SP_VECTOR_LAMBDA {
    return hn::Mul(Clip(Splat(real), Splat(output.activation.low), Splat(output.activation.high)),
                   inverse);
  };
  quantizer.Narrow(end(-INFINITY), end(INFINITY));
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
