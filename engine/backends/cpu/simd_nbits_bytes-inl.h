// Products of panels of codes with activations in 8 bits.
#if defined(SHAPEPROOF_SIMD_NBITS_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_NBITS_BYTES_INL_H
#undef SHAPEPROOF_SIMD_NBITS_BYTES_INL_H
#else
#define SHAPEPROOF_SIMD_NBITS_BYTES_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "engine/backends/cpu/simd_arm_dots-inl.h"
#include "engine/backends/cpu/simd_nbits_panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::nbits {

// Magnitudes order as their bits do, and a NaN's lie above infinity's.
HWY_INLINE float LargestMagnitude(const float* values, int64_t count) {
  Ints largest = hn::Zero(kInts);
  for (int64_t i = 0; i < count; i += kLanes) {
    largest = hn::Max(largest, hn::BitCast(kInts, hn::Abs(LoadFloats(values + i))));
  }
  return std::bit_cast<float>(hn::ReduceMax(kInts, largest));
}

inline void Quantize(const NBitsLayout& layout, const float* row, int64_t depth,
                     ActivationGroup* groups) {
  using Limits = std::numeric_limits<float>;
  constexpr int64_t kMaxBlockSize = 256;
  const hn::Rebind<int8_t, FloatTag> bytes;
  const int64_t block_size = layout.block_size, group_size = layout.group_size();
  float padded[kMaxBlockSize];
  for (int64_t first = 0; first < depth; first += block_size) {
    const float* block = row + first;
    if (depth - first < block_size) {
      std::fill(std::copy(block, row + depth, padded), padded + block_size, 0.0F);
      block = padded;
    }
    const float largest = LargestMagnitude(block, block_size);
    const float scale = largest <= Limits::max() ? largest / 127 : Limits::quiet_NaN();
    const Floats inverse = Splat(scale >= Limits::min() ? 127 / largest : 0);
    for (const float* end = block + block_size; block < end; block += group_size, ++groups) {
      Ints sum = hn::Zero(kInts);
      for (int64_t i = 0; i < group_size; i += kLanes) {
        const Ints codes = hn::NearestInt(hn::Mul(LoadFloats(block + i), inverse));
        sum = hn::Add(sum, codes);
        hn::StoreU(hn::DemoteTo(bytes, codes), bytes, groups->codes + i);
      }
      groups->scale = scale;
      groups->sum = static_cast<float>(hn::ReduceSum(kInts, sum));
    }
  }
}

// Each kind of Dots keeps, in each lane, an exact sum of up to 8 dot products of 4 codes by 4
// activations. The codes are nibbles, unless it takes bytes.

// `Step::Add` adds a dot product to each lane of 32 bits.
template <typename Step>
struct WideDots {
  static constexpr bool kTakesBytes = Step::kTakesBytes;

  HWY_INLINE void Add(Words codes, Ints activations, bool is_first) {
    sums = Step::Add(is_first ? hn::Zero(kInts) : sums, codes, activations);
  }

  template <int Shift>
  HWY_INLINE Ints Shifted() const {
    return hn::ShiftLeft<Shift>(sums);
  }

  Ints sums;
};

#if HWY_TARGET == HWY_SCALAR
// A vector of one lane cannot be cut into bytes.
struct ByteLoop {
  static constexpr bool kTakesBytes = true;

  static HWY_INLINE Ints Add(Ints sums, Words codes, Ints activations) {
    int32_t sum = hn::GetLane(sums);
    for (int shift = 0; shift < 32; shift += 8) {
      sum += static_cast<uint8_t>(hn::GetLane(codes) >> shift) *
             static_cast<int8_t>(hn::GetLane(activations) >> shift);
    }
    return hn::Set(kInts, sum);
  }
};
using UsualDots = WideDots<ByteLoop>;
#elif HWY_TARGET_IS_NEON
struct SignedQuads {
  static constexpr bool kTakesBytes = false;

  static HWY_INLINE Ints Add(Ints sums, Words codes, Ints activations) {
    const hn::Repartition<int8_t, FloatTag> bytes;
    return hn::SumOfMulQuadAccumulate(kInts, hn::BitCast(bytes, codes),
                                      hn::BitCast(bytes, activations), sums);
  }
};
using UsualDots = WideDots<SignedQuads>;
#else
// Each half of a lane sums 16 products of at most 15 * 127.
struct UsualDots {
  using Shorts = hn::Repartition<int16_t, FloatTag>;
  static constexpr bool kTakesBytes = false;

  HWY_INLINE void Add(Words codes, Ints activations, bool is_first) {
    const auto pairs = hn::SatWidenMulPairwiseAdd(
        Shorts(), hn::BitCast(hn::Repartition<uint8_t, FloatTag>(), codes),
        hn::BitCast(hn::Repartition<int8_t, FloatTag>(), activations));
    sums = is_first ? pairs : hn::Add(sums, pairs);
    SettleHere(sums);
  }

  template <int Shift>
  HWY_INLINE Ints Shifted() const {
    return hn::WidenMulPairwiseAdd(kInts, sums, hn::Set(Shorts(), 1 << Shift));
  }

  hn::Vec<Shorts> sums;
};
#endif

#if HWY_TARGET == HWY_AVX3
// Spelled out, since a target of its own would compile every kernel once more.
struct Vnni {
  static constexpr bool kTakesBytes = true;

  static HWY_INLINE Ints Add(Ints sums, Words codes, Ints activations) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(codes.raw), "v"(activations.raw));
    return sums;
  }
};
#endif

#if SP_MAY_HAVE_ARM_DOTS
struct ArmDots : SignedQuads {
  static HWY_INLINE Ints Add(Ints sums, Words codes, Ints activations) {
    return AddArmDots(sums, codes, activations);
  }
};
#endif

// Where the codes that go into a dot product lie in their words.
enum class Codes : uint8_t { kBothNibbles, kWholeBytes, kLowNibbles, kHighNibbles };

template <typename Dots, Codes Kind, int Rows>
HWY_INLINE void SumGroup(const uint8_t* codes, const ActivationGroup* left, int64_t row_stride,
                         bool is_short, Dots (&dots)[Rows][kVectors]) {
  constexpr int kQuads = kMaxGroupSize / 4;
  SP_UNROLL
  for (int quad = 0; quad < kQuads; ++quad) {
    if (quad == kQuads / 2 && is_short) break;
    const bool paired = Kind == Codes::kBothNibbles;
    Words right[kVectors];
    SP_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      right[v] = LoadWords(codes + (paired ? quad / 2 : quad) * kStepBytes + v * kVectorBytes);
      if (Kind == Codes::kWholeBytes) continue;
      right[v] = Nibbles(right[v], paired ? quad % 2 == 1 : Kind == Codes::kHighNibbles);
    }
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) {
      int32_t four = 0;
      std::memcpy(&four, left[r * row_stride].codes + 4 * quad, 4);
      const Ints activations = hn::Set(kInts, four);
      SP_UNROLL
      for (int v = 0; v < kVectors; ++v) dots[r][v].Add(right[v], activations, quad == 0);
    }
  }
}

// Adds one group of each row to a tile's totals. kLowNibbles stands for bytes that go in two
// passes, a nibble in each.
template <typename Dots, Codes Kind, int Rows>
HWY_INLINE void AddGroup(const NBitsLayout& layout, const uint8_t* block, const uint8_t* codes,
                         const ActivationGroup* left, int64_t row_stride, float* totals) {
  const bool is_short = layout.block_size < kMaxGroupSize;
  Dots dots[Rows][kVectors], high[Rows][kVectors];
  SumGroup<Dots, Kind>(codes, left, row_stride, is_short, dots);
  if constexpr (Kind == Codes::kLowNibbles) {
    SumGroup<Dots, Codes::kHighNibbles>(codes, left, row_stride, is_short, high);
  }
  const BlockParameters parameters = ParametersOf(layout, block);
  SP_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const Floats scale = Splat(left[r * row_stride].scale), sum = Splat(left[r * row_stride].sum);
    SP_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Ints dot = dots[r][v].template Shifted<0>();
      if constexpr (Kind == Codes::kLowNibbles) {
        dot = hn::Add(dot, high[r][v].template Shifted<4>());
      }
      // Both terms are under 2^24, so this is still exact.
      const Floats centered =
          hn::NegMulAdd(parameters.zero_points[v], sum, hn::ConvertTo(kTag, dot));
      float* total = totals + r * kColumns + v * kLanes;
      StoreFloats(hn::MulAdd(centered, hn::Mul(scale, parameters.scales[v]), LoadFloats(total)),
                  total);
    }
  }
}

// Goes over the next panel, a cache line at a time.
struct Lookahead {
  HWY_INLINE void Advance() {
    if (next >= end) return;
    __builtin_prefetch(next);
    next += kLineBytes;
  }

  const uint8_t* next = nullptr;
  const uint8_t* end = nullptr;
};

// One tile in each stream. Their totals lie one after another.
template <typename Dots, Codes Kind, int Rows>
HWY_NOINLINE void MultiplyStreams(const NBitsLayout layout, const Streams streams,
                                  const ActivationGroup* left, int64_t groups,
                                  Lookahead& shared_lookahead, float* HWY_RESTRICT totals) {
  constexpr int64_t kGroupBytes = (Kind == Codes::kBothNibbles ? 4 : 8) * kStepBytes;
  Lookahead lookahead = shared_lookahead;
  std::fill_n(totals, streams.count * Rows * kColumns, 0.0F);
  for (int64_t start = 0; start < layout.panel_bytes(); start += layout.block_bytes) {
    for (int64_t at = layout.codes_at; at < layout.block_bytes; at += kGroupBytes, ++left) {
      if (Rows == kNBitsTileRows) lookahead.Advance();
      const uint8_t* block = streams.first + start;
      for (int64_t i = 0; i < streams.count; ++i, block += streams.bytes_apart) {
        FetchAhead<kGroupBytes>(block + at);
        AddGroup<Dots, Kind, Rows>(layout, block, block + at, left, groups,
                                   totals + i * Rows * kColumns);
      }
    }
  }
  shared_lookahead = lookahead;
}

// A whole tile of one panel, whose codes SpreadNibbles has written.
template <typename Dots>
HWY_NOINLINE void MultiplySpread(const NBitsLayout layout, const uint8_t* block,
                                 const uint8_t* codes, const ActivationGroup* left, int64_t groups,
                                 Lookahead& shared_lookahead, float* HWY_RESTRICT totals) {
  const int64_t group_bytes = layout.group_size() * kColumns;
  Lookahead lookahead = shared_lookahead;
  std::fill_n(totals, kNBitsTileRows * kColumns, 0.0F);
  for (const ActivationGroup* last = left + groups; left < last; block += layout.block_bytes) {
    for (const uint8_t* end = codes + layout.block_size * kColumns; codes < end;
         codes += group_bytes, ++left) {
      lookahead.Advance();
      AddGroup<Dots, Codes::kWholeBytes, kNBitsTileRows>(layout, block, codes, left, groups,
                                                         totals);
    }
  }
  shared_lookahead = lookahead;
}

inline void SpreadNibbles(const NBitsLayout layout, const uint8_t* panel, uint8_t* out) {
  for (int64_t block = 0; block < layout.blocks; ++block, panel += layout.block_bytes) {
    for (int64_t step = layout.codes_at; step < layout.block_bytes;
         step += kStepBytes, out += 2 * kStepBytes) {
      SP_UNROLL
      for (int64_t at = 0; at < kStepBytes; at += kVectorBytes) {
        const Words words = LoadWords(panel + step + at);
        StoreWords(Nibbles(words, false), out + at);
        StoreWords(Nibbles(words, true), out + kStepBytes + at);
      }
    }
  }
}

template <typename Dots>
void MultiplyQuantized(const NBitsProduct& product, const ActivationGroup* rows, uint8_t* room) {
  constexpr Codes kFour = Codes::kBothNibbles;
  constexpr Codes kEight = Dots::kTakesBytes ? Codes::kWholeBytes : Codes::kLowNibbles;
  static constexpr decltype(&MultiplyStreams<Dots, kFour, 1>) kTiles[2][kNBitsTileRows] = {
      {MultiplyStreams<Dots, kFour, 1>, MultiplyStreams<Dots, kFour, 2>,
       MultiplyStreams<Dots, kFour, 3>, MultiplyStreams<Dots, kFour, 4>},
      {MultiplyStreams<Dots, kEight, 1>, MultiplyStreams<Dots, kEight, 2>,
       MultiplyStreams<Dots, kEight, 3>, MultiplyStreams<Dots, kEight, 4>}};
  const NBitsLayout& layout = product.layout;
  const int64_t groups = layout.groups();
  const bool many = product.rows >= kNBitsManyRows, spreads = many && layout.bits == 4;
  HWY_ALIGN float totals[kStreams * kNBitsTileRows * kColumns];
  ForEachStreams(product, many ? 1 : kStreams, [&](const Streams& streams) SP_VECTOR_LAMBDA {
    Lookahead lookahead;
    if (many && streams.first_column + kColumns < product.columns) {
      lookahead = {streams.first + layout.panel_bytes(), streams.first + 2 * layout.panel_bytes()};
    }
    if (spreads) SpreadNibbles(layout, streams.first, room);
    for (int64_t row = 0; row < product.rows; row += kNBitsTileRows) {
      const int64_t count = std::min<int64_t>(kNBitsTileRows, product.rows - row);
      const ActivationGroup* left = rows + row * groups;
      FetchForFinish(product, row, count, streams);
      if (spreads && count == kNBitsTileRows) {
        MultiplySpread<Dots>(layout, streams.first, room, left, groups, lookahead, totals);
      } else {
        kTiles[layout.bits / 8][count - 1](layout, streams, left, groups, lookahead, totals);
      }
      for (int64_t i = 0; i < streams.count; ++i) {
        Finish(product, row, count, streams.first_column + i * streams.columns_apart,
               totals + i * count * kColumns);
      }
    }
  });
}

}  // namespace shapeproof::HWY_NAMESPACE::nbits
HWY_AFTER_NAMESPACE();

#endif
