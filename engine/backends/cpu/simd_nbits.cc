#include "engine/backends/cpu/simd_nbits.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/simd_nbits.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::nbits {
namespace {

constexpr hn::RebindToSigned<FloatTag> kInts;
constexpr hn::RebindToUnsigned<FloatTag> kWords;
using Ints = hn::Vec<decltype(kInts)>;
using Words = hn::Vec<decltype(kWords)>;

constexpr int kVectors = 2;
constexpr int64_t kColumns = kVectors * kLanes;
constexpr int64_t kVectorBytes = 4 * kLanes;
constexpr int64_t kStepBytes = kVectors * kVectorBytes;  // A word of each column.
constexpr int64_t kLineBytes = 64;
// Memory gives a core a quarter more in four streams than in one, if they lie far apart.
constexpr int64_t kStreams = 4;
// How far prefetches run ahead in each.
constexpr int64_t kLeadBytes = 1280;

HWY_INLINE Words LoadWords(const uint8_t* at) {
  return hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(at));
}
HWY_INLINE void StoreWords(Words words, uint8_t* at) {
  hn::StoreU(words, kWords, reinterpret_cast<uint32_t*>(at));
}
HWY_INLINE Words Masked(Words words, uint32_t mask) {
  return hn::And(words, hn::Set(kWords, mask));
}
HWY_INLINE Floats AsNumbers(Words words) { return hn::ConvertTo(kTag, hn::BitCast(kInts, words)); }

HWY_INLINE Words Nibbles(Words words, bool high) {
  return Masked(high ? hn::ShiftRight<4>(words) : words, 0x0F0F0F0F);
}

// Keeps the compiler from putting off the work on a sum, and running out of registers.
template <typename Vector>
HWY_INLINE void SettleHere([[maybe_unused]] Vector& sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  asm volatile("" : "+v"(sum.raw));
#endif
}

// Which of a word's codes lies in this field of it, counted from the lowest.
constexpr int CodeInField(int bits, int field) {
  return bits == 8 ? field : field / 2 + field % 2 * 4;
}

struct BlockParameters {
  Floats scales[kVectors], zero_points[kVectors];
};

HWY_INLINE BlockParameters ParametersOf(const NBitsLayout& layout, const uint8_t* block) {
  const hn::Rebind<hwy::float16_t, FloatTag> halves;
  const hn::Rebind<uint8_t, FloatTag> bytes;
  const uint8_t* zero_points = block + layout.zero_points_at;
  BlockParameters found;
  SP_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const int64_t at = v * kLanes;
    if (layout.half_scales) {
      const auto* scales = reinterpret_cast<const hwy::float16_t*>(block);
      found.scales[v] = hn::PromoteTo(kTag, hn::LoadU(halves, scales + at));
    } else {
      found.scales[v] = LoadFloats(reinterpret_cast<const float*>(block) + at);
    }
    if (layout.zero_points == NBitsLayout::ZeroPoints::kMiddle) {
      found.zero_points[v] = Splat(layout.bits == 4 ? 8 : 128);
    } else if (layout.zero_points == NBitsLayout::ZeroPoints::kBytes) {
      found.zero_points[v] = AsNumbers(hn::PromoteTo(kWords, hn::LoadU(bytes, zero_points + at)));
    } else {
      found.zero_points[v] = LoadFloats(reinterpret_cast<const float*>(zero_points) + at);
    }
  }
  return found;
}

// Panels that a kernel reads side by side.
struct Streams {
  const uint8_t* first;
  int64_t count, bytes_apart;
  int64_t first_column, columns_apart;
};

// For a kernel that reads `Bytes` of codes at a time, and a line's worth of scales.
template <int64_t Bytes>
HWY_INLINE void FetchAhead(const uint8_t* codes) {
  SP_UNROLL
  for (int64_t at = 0; at <= Bytes; at += kLineBytes) __builtin_prefetch(codes + kLeadBytes + at);
}

// Covers a product's panels with up to `most` streams at a time.
template <typename Visit>
HWY_INLINE void ForEachStreams(const NBitsProduct& product, int64_t most, const Visit& visit) {
  const int64_t panels = (product.columns + kColumns - 1) / kColumns;
  const int64_t bytes = product.layout.panel_bytes();
  int64_t length = (panels + most - 1) / most;
  // Streams that lie a large power of 2 apart would compete for the same sets of the cache.
  if (most > 1 && length % 32 == 0) ++length;
  for (int64_t at = 0; at < kLeadBytes; at += kLineBytes) {
    for (int64_t i = 0; i < panels; i += length)
      __builtin_prefetch(product.panels + i * bytes + at);
  }
  for (int64_t i = 0; i < length; ++i) {
    visit(Streams{product.panels + i * bytes, (panels - i + length - 1) / length, length * bytes,
                  i * kColumns, length * kColumns});
  }
}

// Fetches what Finish needs. Another core may hold the output, and a store that waits for it holds
// up all later ones.
HWY_INLINE void FetchForFinish(const NBitsProduct& product, int64_t row, int64_t rows,
                               const Streams& streams) {
  for (int64_t i = 0; i < streams.count; ++i) {
    const int64_t column = streams.first_column + i * streams.columns_apart;
    if (product.epilogue.bias != nullptr) __builtin_prefetch(product.epilogue.bias + column);
    for (int64_t r = row; r < row + rows; ++r) {
      const float* out = product.out + r * product.out_stride + column;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
      // For these targets, the built-in would ask only for a copy to read.
      asm volatile("prefetchw %0" : : "m"(*out));
#else
      __builtin_prefetch(out, /*write=*/1);
#endif
    }
  }
}

// Takes a tile's totals through the epilogue, and to the output.
HWY_INLINE void Finish(const NBitsProduct& product, int64_t row, int64_t rows, int64_t column,
                       float* totals) {
  const Epilogue& epilogue = product.epilogue;
  const Activation& activation = epilogue.activation;
  const int64_t columns = std::min(kColumns, product.columns - column);
  for (int64_t r = 0; r < rows; ++r) {
    float* total = totals + r * kColumns;
    if (epilogue.addend != nullptr) {
      const float* addend = epilogue.addend + (row + r) * epilogue.addend_stride + column;
      WriteRow(total, columns,
               [&](Place at) SP_VECTOR_LAMBDA { return hn::Add(at.Load(total), at.Load(addend)); });
    }
    SP_UNROLL
    for (int64_t i = 0; i < kColumns; i += kLanes) {
      Floats sum = LoadFloats(total + i);
      if (epilogue.bias != nullptr) sum = hn::Add(sum, LoadFloats(epilogue.bias + column + i));
      StoreFloats(Clip(sum, Splat(activation.low), Splat(activation.high)), total + i);
    }
  }
  if (activation.curve != nullptr) activation.curve(totals, totals, rows * kColumns);
  for (int64_t r = 0; r < rows; ++r) {
    float* out = product.out + (row + r) * product.out_stride + column;
    if (columns < kColumns) {
      std::copy_n(totals + r * kColumns, columns, out);
      continue;
    }
    SP_UNROLL
    for (int64_t i = 0; i < kColumns; i += kLanes) {
      StoreFloats(LoadFloats(totals + r * kColumns + i), out + i);
    }
  }
}

// Packing.

bool FitHalves(const float* values, int64_t count) {
  const hn::Rebind<hwy::float16_t, FloatTag> halves;
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats x = Place{i, std::min(kLanes, count - i)}.Load(values);
    if (!hn::AllTrue(kTag, hn::Eq(x, hn::PromoteTo(kTag, hn::DemoteTo(halves, x))))) return false;
  }
  return true;
}

void PackScales(const NBitsLayout& layout, const float* scales, int64_t columns, uint8_t* panel) {
  const hn::Rebind<hwy::float16_t, FloatTag> halves;
  float wide[kColumns] = {};
  for (int64_t block = 0; block < layout.blocks; ++block, panel += layout.block_bytes) {
    void* const row = layout.half_scales ? static_cast<void*>(wide) : panel;
    for (int64_t c = 0; c < columns; ++c) {
      std::memcpy(static_cast<char*>(row) + c * 4, scales + c * layout.blocks + block, 4);
    }
    for (int64_t i = 0; layout.half_scales && i < kColumns; i += kLanes) {
      hn::StoreU(hn::DemoteTo(halves, LoadFloats(wide + i)), halves,
                 reinterpret_cast<hwy::float16_t*>(panel) + i);
    }
  }
}

// Exchanges the bits under the mask with those that lie `Distance` above them.
template <int Distance>
HWY_INLINE Words SwapBits(Words words, uint32_t mask) {
  const Words differ = Masked(hn::Xor(words, hn::ShiftRight<Distance>(words)), mask);
  return hn::Xor(words, hn::Or(differ, hn::ShiftLeft<Distance>(differ)));
}

void PackCodes(const NBitsLayout& layout, const uint8_t* codes, int64_t columns, uint8_t* panel) {
  const int64_t steps = layout.block_size * layout.bits / 32, row_bytes = layout.blocks * steps * 4;
  const int64_t block_bytes = layout.block_bytes;
  const int64_t first = layout.codes_at, end = layout.panel_bytes();
  for (int64_t c = 0; c < columns; ++c) {
    const uint8_t* in = codes + c * row_bytes;
    for (int64_t block = first; block < end; block += block_bytes) {
      uint8_t* out = panel + block;
      for (int64_t step = 0; step < steps; step += 2, in += 8) {
        std::memcpy(out + step * kStepBytes + c * 4, in, 4);
        std::memcpy(out + (step + 1) * kStepBytes + c * 4, in + 4, 4);
      }
    }
  }
  for (int64_t block = first; layout.bits == 4 && block < end; block += block_bytes) {
    uint8_t* out = panel + block;
    for (int64_t at = 0; at < steps * kStepBytes; at += kVectorBytes) {
      StoreWords(SwapBits<4>(SwapBits<8>(LoadWords(out + at), 0x0000FF00), 0x00F000F0), out + at);
    }
  }
}

// Activations in 8 bits.

// Magnitudes order as their bits do, and a NaN's lie above infinity's.
HWY_INLINE float LargestMagnitude(const float* values, int64_t count) {
  Ints largest = hn::Zero(kInts);
  for (int64_t i = 0; i < count; i += kLanes) {
    largest = hn::Max(largest, hn::BitCast(kInts, hn::Abs(LoadFloats(values + i))));
  }
  return std::bit_cast<float>(hn::ReduceMax(kInts, largest));
}

void Quantize(const NBitsLayout& layout, const float* row, int64_t depth, ActivationGroup* groups) {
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

void SpreadNibbles(const NBitsLayout layout, const uint8_t* panel, uint8_t* out) {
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

// Activations in f32.

bool PadAndSum(const NBitsLayout& layout, const float* row, int64_t depth, float* out) {
  const int64_t padded = layout.padded_depth();
  std::fill(std::copy_n(row, depth, out), out + padded, 0.0F);
  for (int64_t block = 0; block < layout.blocks; ++block) {
    const float* values = out + block * layout.block_size;
    Floats sum = Splat(0);
    for (int64_t i = 0; i < layout.block_size; i += kLanes) {
      sum = hn::Add(sum, LoadFloats(values + i));
    }
    out[padded + block] = hn::ReduceSum(kTag, sum);
  }
  // A block's sums are up to 2^24 times this.
  return LargestMagnitude(out, padded) < 0x1p100F;
}

// A code is masked where it lies in its half of the word, which saves a shift. Each such place has
// sums of its own, and they are scaled back at the end of a block.
template <int Bits>
HWY_INLINE void AddFloatBlock(const NBitsLayout& layout, const uint8_t* block, const float* left,
                              float left_sum, float* totals) {
  constexpr int kPlaces = 16 / Bits, kCodesInWord = 32 / Bits;
  Floats sums[kPlaces][kVectors];
  SP_UNROLL
  for (auto& place : sums) place[0] = place[1] = Splat(0);
  for (const uint8_t* codes = block + layout.codes_at; codes < block + layout.block_bytes;
       codes += kStepBytes, left += kCodesInWord) {
    FetchAhead<kStepBytes>(codes);
    Words words[kVectors] = {LoadWords(codes), LoadWords(codes + kVectorBytes)};
    SP_UNROLL
    for (int field = 0; field < kCodesInWord; ++field) {
      const int place = field % kPlaces;
      const Floats activation = Splat(left[CodeInField(Bits, field)]);
      SP_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if (field == kPlaces) words[v] = hn::ShiftRight<16>(words[v]);
        const Floats right = AsNumbers(Masked(words[v], ((1U << Bits) - 1) << (place * Bits)));
        sums[place][v] = hn::MulAdd(activation, right, sums[place][v]);
        SettleHere(sums[place][v]);
      }
    }
  }
  const BlockParameters parameters = ParametersOf(layout, block);
  SP_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    Floats sum = hn::NegMulAdd(parameters.zero_points[v], Splat(left_sum), sums[0][v]);
    SP_UNROLL
    for (int place = 1; place < kPlaces; ++place) {
      sum = hn::MulAdd(sums[place][v], Splat(1.0F / (1 << (place * Bits))), sum);
    }
    float* total = totals + v * kLanes;
    StoreFloats(hn::MulAdd(sum, parameters.scales[v], LoadFloats(total)), total);
  }
}

template <int Bits>
HWY_NOINLINE void MultiplyFloatStreams(const NBitsLayout layout, const Streams streams,
                                       const float* row, float* HWY_RESTRICT totals) {
  std::fill_n(totals, streams.count * kColumns, 0.0F);
  for (int64_t block = 0; block < layout.blocks; ++block) {
    for (int64_t i = 0; i < streams.count; ++i) {
      AddFloatBlock<Bits>(layout,
                          streams.first + i * streams.bytes_apart + block * layout.block_bytes,
                          row + block * layout.block_size, row[layout.padded_depth() + block],
                          totals + i * kColumns);
    }
  }
}

void MultiplyFloats(const NBitsProduct& product, const float* rows) {
  const NBitsLayout& layout = product.layout;
  const auto multiply = layout.bits == 4 ? MultiplyFloatStreams<4> : MultiplyFloatStreams<8>;
  HWY_ALIGN float totals[kStreams * kColumns];
  ForEachStreams(product, kStreams, [&](const Streams& streams) SP_VECTOR_LAMBDA {
    for (int64_t row = 0; row < product.rows; ++row) {
      FetchForFinish(product, row, 1, streams);
      multiply(layout, streams, rows + row * (layout.padded_depth() + layout.blocks), totals);
      for (int64_t i = 0; i < streams.count; ++i) {
        Finish(product, row, 1, streams.first_column + i * streams.columns_apart,
               totals + i * kColumns);
      }
    }
  });
}

template <int Bits>
HWY_NOINLINE void DequantizePanel(const NBitsLayout layout, const uint8_t* panel, float* out) {
  constexpr int kCodesInWord = 32 / Bits;
  for (int64_t block = 0; block < layout.blocks; ++block, panel += layout.block_bytes) {
    const BlockParameters parameters = ParametersOf(layout, panel);
    for (int64_t step = layout.codes_at; step < layout.block_bytes;
         step += kStepBytes, out += kCodesInWord * kColumns) {
      SP_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Words words = LoadWords(panel + step + v * kVectorBytes);
        SP_UNROLL
        for (int field = 0; field < kCodesInWord; ++field) {
          const Floats code = AsNumbers(Masked(words, (1U << Bits) - 1));
          StoreFloats(hn::Mul(hn::Sub(code, parameters.zero_points[v]), parameters.scales[v]),
                      out + CodeInField(Bits, field) * kColumns + v * kLanes);
          words = hn::ShiftRight<Bits>(words);
        }
      }
    }
  }
}

void DequantizeAny(const NBitsLayout& layout, const uint8_t* panel, float* out) {
  (layout.bits == 4 ? DequantizePanel<4> : DequantizePanel<8>)(layout, panel, out);
}

SimdNBits Kernels() {
  SimdNBits kernels = {
      FitHalves, PackScales,     PackCodes,    Quantize, MultiplyQuantized<UsualDots>,
      PadAndSum, MultiplyFloats, DequantizeAny};
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni"))
    kernels.multiply_quantized = MultiplyQuantized<WideDots<Vnni>>;
#endif
  return kernels;
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE::nbits

namespace shapeproof::HWY_NAMESPACE {
namespace {

SimdNBits NBitsForTarget() { return nbits::Kernels(); }

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(NBitsForTarget);

SimdNBits SelectSimdNBits() { return HWY_DYNAMIC_DISPATCH(NBitsForTarget)(); }

}  // namespace shapeproof
#endif
