#include "engine/backends/cpu/operators/simd_byte_sums.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/operators/simd_byte_sums.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

constexpr int64_t kColumns = 2 * kLanes, kStepBytes = kStepDepth * kColumns;
constexpr int64_t kChunkBytes = (kChunkSteps + 1) * kStepBytes;
constexpr int kRows = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 8 : 4;
static_assert(kColumns <= kMaxBytePanelWidth);

constexpr hn::ScalableTag<int32_t> kI32;
using Sums = hn::Vec<decltype(kI32)>;

void TransposeByElement(const uint8_t* in, int64_t stride, int64_t rows, int64_t columns,
                        uint8_t* out, int64_t out_stride) {
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) out[c * out_stride + r] = in[r * stride + c];
  }
}

void RaisePeaks(const uint8_t* in, int64_t size, uint8_t flip, uint8_t* peaks) {
  const hn::CappedTag<uint8_t, 16> d;
  const auto flips = hn::Set(d, flip);
  const int64_t lanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) {
    const auto larger =
        hn::Max(hn::Xor(hn::LoadU(d, in + i), flips), hn::Xor(hn::LoadU(d, peaks + i), flips));
    hn::StoreU(hn::Xor(larger, flips), d, peaks + i);
  }
  for (; i < size; ++i) peaks[i] = std::max(in[i] ^ flip, peaks[i] ^ flip) ^ flip;
}

#if HWY_TARGET == HWY_SCALAR

// A vector of one lane cannot be cut into bytes. These loops need neither headers nor bounds.

ByteSummary Summarize(const uint8_t* /*bytes*/, int64_t /*size*/) { return {0, 255, 0}; }

void Interleave(const uint8_t* rows, int64_t stride, uint8_t centre, int8_t* step) {
  for (int64_t i = 0; i < kStepBytes; ++i)
    step[i] = static_cast<int8_t>(rows[i % kStepDepth * stride + i / kStepDepth] - centre);
}

void SurveyRows(const ByteRows& rows, uint8_t flip, bool /*tight*/) {
  for (int64_t row = 0; row < rows.count; ++row) {
    uint32_t sum = 0;
    for (int64_t k = 0; k < rows.stride; ++k)
      sum += (rows.data[row * rows.stride + k] ^= flip) - rows.zero;
    if (rows.sums != nullptr) rows.sums[row] = static_cast<int32_t>(sum);
  }
}

void MultiplyChannels(const ChannelWindows& in, int64_t first, int32_t* out) {
  for (int64_t i = 0; i < in.rows * kColumns; ++i) {
    const int64_t channel = first + i % kColumns;
    uint32_t sum = 0;
    for (int64_t tap = 0; tap < 2 * in.pairs && channel < in.channels; ++tap) {
      const int byte = in.taps[i / kColumns * 2 * in.pairs + tap][channel] ^ in.flip;
      sum += (byte - in.zero) * in.filters[(tap / 2 * in.channels + channel) * 2 + tap % 2];
    }
    out[i] = static_cast<int32_t>(sum);
  }
}

void MultiplyByElement(const ByteRows& rows, const BytePanel& panel, int32_t* out) {
  for (int64_t i = 0; i < rows.count * kColumns; ++i) {
    const uint8_t* row = rows.data + i / kColumns * rows.stride;
    uint32_t sum = 0;
    for (int64_t k = 0; k < panel.steps * kStepDepth; ++k) {
      const int8_t* step = panel.data + (k / kStepDepth + k / kChunkDepth + 1) * kStepBytes;
      sum += (row[k] - rows.zero) * step[i % kColumns * kStepDepth + k % kStepDepth];
    }
    out[i] = static_cast<int32_t>(sum);
  }
}

const SimdByteSums* ByteSumsForTarget() {
  static constexpr SimdByteSums kKernels = {kColumns,
                                            kRows,
                                            Summarize,
                                            Interleave,
                                            [](int8_t*, int64_t) { return ByteChunk{}; },
                                            SurveyRows,
                                            MultiplyByElement,
                                            MultiplyChannels,
                                            TransposeByElement,
                                            RaisePeaks};
  return &kKernels;
}

#else

constexpr hn::ScalableTag<uint8_t> kU8;
constexpr hn::ScalableTag<int8_t> kI8;
constexpr hn::ScalableTag<int16_t> kI16;
constexpr hn::ScalableTag<uint16_t> kU16;
constexpr hn::ScalableTag<uint64_t> kU64;
constexpr int64_t kVectorBytes = kStepBytes / 2;
using Quads = hn::Vec<decltype(kU8)>;
using Weights = hn::Vec<decltype(kI8)>;

ByteSummary Summarize(const uint8_t* bytes, int64_t size) {
  Quads low = hn::Set(kU8, 255), high = hn::Zero(kU8);
  auto total = hn::Zero(kU64);
  int64_t i = 0;
  for (; i + kVectorBytes <= size; i += kVectorBytes) {
    const Quads some = hn::LoadU(kU8, bytes + i);
    low = hn::Min(low, some), high = hn::Max(high, some);
    total = hn::Add(total, hn::SumsOf8(some));
  }
  ByteSummary summary = {hn::ReduceMin(kU8, low), hn::ReduceMax(kU8, high),
                         static_cast<int64_t>(hn::ReduceSum(kU64, total))};
  for (; i < size; ++i) {
    summary = {std::min<int64_t>(summary.least, bytes[i]),
               std::max<int64_t>(summary.greatest, bytes[i]), summary.total + bytes[i]};
  }
  return summary;
}

void Interleave(const uint8_t* rows, int64_t stride, uint8_t centre, int8_t* step) {
  const hn::CappedTag<uint8_t, kColumns> d;
  const auto row = [&](int64_t k) SP_VECTOR_LAMBDA {
    return hn::Sub(hn::LoadU(d, rows + k * stride), hn::Set(d, centre));
  };
  hn::StoreInterleaved4(row(0), row(1), row(2), row(3), d, reinterpret_cast<uint8_t*>(step));
}

// No less than the root.
HWY_INLINE uint16_t NormOf(int32_t squares) {
  return static_cast<uint16_t>(hn::GetLane(hn::Sqrt(Splat(static_cast<float>(squares)))) + 1);
}

// The reach of the weights in each lane, over groups of steps.
struct Reach {
  using Lanes = hn::Vec<decltype(kI16)>;

  static HWY_INLINE Reach None() { return {hn::Zero(kI16), hn::Zero(kI16)}; }
  HWY_INLINE void Add(Lanes step) { group = hn::Add(group, step); }
  HWY_INLINE void EndGroup() { peak = hn::Max(peak, group), group = hn::Zero(kI16); }

  Lanes group, peak;
};

template <bool Pairs>
ByteChunk SurveyChunk(int8_t* header, int64_t steps) {
  uint32_t risky = 0;
  auto peak = hn::Zero(kU16);
  auto pair_peak = hn::Zero(kI16);
  // Of the positive weights, and of the negative ones.
  Reach twos[] = {Reach::None(), Reach::None()}, fours[] = {Reach::None(), Reach::None()};
  for (int64_t half = 0; half < kStepBytes; half += kVectorBytes) {
    auto totals = hn::Zero(kI16);
    auto squares = hn::Zero(kU16);
    for (int64_t step = 0; step < steps; ++step) {
      const auto both = hn::BitCast(kI16, hn::Load(kI8, header + (step + 1) * kStepBytes + half));
      const auto even = hn::ShiftRight<8>(hn::ShiftLeft<8>(both)), odd = hn::ShiftRight<8>(both);
      const auto pair = hn::Add(even, odd);
      totals = hn::Add(totals, pair);
      if constexpr (Pairs) {
        const auto square = hn::Add(hn::Mul(even, even), hn::Mul(odd, odd));
        squares = hn::Add(squares, hn::ShiftRight<4>(hn::BitCast(kU16, square)));
        const auto up = hn::Add(hn::ZeroIfNegative(even), hn::ZeroIfNegative(odd));
        const auto down = hn::Sub(up, pair), reach = hn::Max(up, down);
        pair_peak = hn::Max(pair_peak, reach);
        risky |= uint32_t{!hn::AllFalse(kI16, hn::Gt(reach, hn::Set(kI16, INT16_MAX / 255)))}
                 << step;
        SP_UNROLL
        for (int sign = 0; sign < 2; ++sign) {
          twos[sign].Add(sign == 0 ? up : down), fours[sign].Add(sign == 0 ? up : down);
          if (step % 2 == 1 || step + 1 == steps) twos[sign].EndGroup();
          if (step % 4 == 3 || step + 1 == steps) fours[sign].EndGroup();
        }
      }
    }
    hn::Store(hn::BitCast(kI8, totals), kI8, header + half);
    peak = hn::Max(peak, squares);
  }
  const auto most = [](Reach::Lanes a, Reach::Lanes b) SP_VECTOR_LAMBDA {
    return hn::ReduceMax(kU16, hn::BitCast(kU16, hn::Max(a, b)));
  };
  // Each square was rounded down to sixteens.
  return {NormOf(16 * (hn::ReduceMax(kU16, peak) + static_cast<int32_t>(steps))),
          most(pair_peak, pair_peak), most(twos[0].peak, twos[1].peak),
          most(fours[0].peak, fours[1].peak), static_cast<uint16_t>(risky)};
}

// Of the tile's rows in one chunk.
HWY_INLINE uint16_t LargestNorm(const uint8_t* in, int64_t stride, int32_t zero) {
  const hn::Rebind<uint8_t, decltype(kI16)> bytes;
  const auto zeros = hn::Set(kI16, static_cast<int16_t>(zero));
  Sums peak = hn::Zero(kI32);
  SP_UNROLL
  for (int r = 0; r < kRows; ++r) {
    Sums squares = hn::Zero(kI32);
    SP_UNROLL
    for (int64_t k = 0; k < kChunkDepth; k += kVectorBytes / 2) {
      const auto some = hn::Sub(hn::PromoteTo(kI16, hn::Load(bytes, in + r * stride + k)), zeros);
      squares = hn::Add(squares, hn::WidenMulPairwiseAdd(kI32, some, some));
    }
    // A step's two pairs go to different lanes, and adding 64 bits at a time keeps them apart.
    peak = hn::Max(peak, hn::BitCast(kI32, hn::SumOfLanes(kU64, hn::BitCast(kU64, squares))));
  }
  return NormOf(hn::GetLane(hn::Max(peak, hn::Reverse2(kI32, peak))));
}

HWY_INLINE RowChunk SurveyRowChunk(uint8_t* in, int64_t stride, int32_t zero) {
  const uint16_t norm = LargestNorm(in, stride, zero);
  const auto for_each = [&](const auto& visit) SP_VECTOR_LAMBDA {
    SP_UNROLL
    for (int r = 0; r < kRows; ++r) {
      SP_UNROLL
      for (int64_t k = 0; k < kChunkDepth; k += kVectorBytes) visit(in + r * stride + k);
    }
  };
  Quads low = hn::Set(kU8, 255), high = hn::Zero(kU8);
  for_each([&](const uint8_t* at) SP_VECTOR_LAMBDA {
    low = hn::Min(low, hn::Load(kU8, at)), high = hn::Max(high, hn::Load(kU8, at));
  });
  const uint8_t least = hn::ReduceMin(kU8, low);
  for_each([&](uint8_t* at) SP_VECTOR_LAMBDA {
    hn::Store(hn::Sub(hn::Load(kU8, at), hn::Set(kU8, least)), kU8, at);
  });
  return {norm, static_cast<uint16_t>(hn::ReduceMax(kU8, high) - least),
          static_cast<int16_t>(zero - least)};
}

template <bool Pairs>
void SurveyRows(const ByteRows& shared, uint8_t flip, bool tight) {
  auto [data, count, stride, zero, sums, chunks] = shared;
  const RowChunk loose = {NormOf(kChunkDepth / 2 * 255 * 255), 255, static_cast<int16_t>(zero)};
  for (int64_t top = 0; top < count; top += kRows, data += kRows * stride) {
    for (int64_t k = 0; flip != 0 && k < kRows * stride; k += kVectorBytes)
      hn::Store(hn::Xor(hn::Load(kU8, data + k), hn::Set(kU8, flip)), kU8, data + k);
    for (int r = 0; sums != nullptr && r < kRows; ++r) {
      auto total = hn::Zero(kU64);
      for (int64_t k = 0; k < stride; k += kVectorBytes)
        total = hn::Add(total, hn::SumsOf8(hn::Load(kU8, data + r * stride + k)));
      *sums++ = static_cast<int32_t>(hn::ReduceSum(kU64, total) - zero * stride);
    }
    for (int64_t k = 0; Pairs && k < stride; k += kChunkDepth)
      *chunks++ = tight ? SurveyRowChunk(data + k, stride, zero) : loose;
  }
}

template <bool Whole>
void MultiplySomeChannels(const ChannelWindows& shared, int64_t first, int32_t* out) {
  const auto [taps, filters, rows, pairs, channels, zero, flip] = shared;
  const hn::CappedTag<uint8_t, kColumns> d;
  const auto flips = hn::Set(d, flip);
  const auto load = [&, size = channels - first](const uint8_t* tap) SP_VECTOR_LAMBDA {
    return Whole ? hn::LoadU(d, tap + first) : hn::LoadN(d, tap + first, size);
  };
  const int16_t* const weights = filters + 2 * first;
  Sums starts[] = {hn::Zero(kI32), hn::Zero(kI32)};
  for (int64_t i = 0; i < 2 * pairs; ++i) {
    const auto some = hn::LoadU(kI16, weights + i / 2 * 2 * channels + i % 2 * kColumns);
    const auto zeros = hn::Set(kI16, static_cast<int16_t>(zero));
    starts[i % 2] = hn::Sub(starts[i % 2], hn::WidenMulPairwiseAdd(kI32, some, zeros));
  }
  constexpr int kTogether = 4;
  for (int64_t row = 0; row < rows; row += kTogether) {
    Sums sums[kTogether][2];
    SP_UNROLL
    for (auto& both : sums) both[0] = starts[0], both[1] = starts[1];
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const auto left = hn::LoadU(kI16, weights + pair * 2 * channels);
      const auto right = hn::LoadU(kI16, weights + pair * 2 * channels + kColumns);
      SP_UNROLL
      for (int r = 0; r < kTogether; ++r) {
        const uint8_t* const* two = taps + ((row + r) * pairs + pair) * 2;
        const auto a = hn::Xor(load(two[0]), flips), b = hn::Xor(load(two[1]), flips);
        const auto lower = hn::PromoteTo(kI16, hn::InterleaveWholeLower(d, a, b));
        const auto upper = hn::PromoteTo(kI16, hn::InterleaveWholeUpper(d, a, b));
        sums[r][0] = hn::Add(sums[r][0], hn::WidenMulPairwiseAdd(kI32, lower, left));
        sums[r][1] = hn::Add(sums[r][1], hn::WidenMulPairwiseAdd(kI32, upper, right));
      }
    }
    SP_UNROLL
    for (int i = 0; i < 2 * kTogether; ++i)
      hn::StoreU(sums[i / 2][i % 2], kI32, out + row * kColumns + i * kLanes);
  }
}

void MultiplyChannels(const ChannelWindows& windows, int64_t first, int32_t* out) {
  first + kColumns <= windows.channels ? MultiplySomeChannels<true>(windows, first, out)
                                       : MultiplySomeChannels<false>(windows, first, out);
}

// The ways to add products to a lane of 32 bits. `Start` gives what the zero point takes away.

struct ByDots {
  static HWY_INLINE Sums Start(Weights header, int32_t zero) {
    return hn::WidenMulPairwiseAdd(kI32, hn::BitCast(kI16, header),
                                   hn::Set(kI16, static_cast<int16_t>(-zero)));
  }
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    return hn::SumOfMulQuadAccumulate(kI32, a, b, sums);
  }
};

template <int Rows, typename Way>
struct SumTile {
  Sums sums[Rows][2];

  // Sets each sum to change(sum, its row, its vector).
  template <typename Change>
  HWY_INLINE void Update(const Change& change) {
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) {
      SP_UNROLL
      for (int v = 0; v < 2; ++v) sums[r][v] = change(sums[r][v], r, v);
    }
  }

  HWY_INLINE void Clear() {
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) sums[r][0] = sums[r][1] = hn::Zero(kI32);
  }

  // With `Begins`, the step's products replace the sums.
  template <bool Begins = false>
  HWY_INLINE void AddStep(const uint8_t* a, int64_t stride, Weights left, Weights right) {
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) {
      int32_t quad = 0;
      std::memcpy(&quad, a + r * stride, sizeof(quad));
      const Quads quads = hn::BitCast(kU8, hn::Set(kI32, quad));
      sums[r][0] = Way::Add(Begins ? hn::Zero(kI32) : sums[r][0], quads, left);
      sums[r][1] = Way::Add(Begins ? hn::Zero(kI32) : sums[r][1], quads, right);
    }
  }

  template <bool Begins = false>
  HWY_INLINE void AddStep(const uint8_t* a, int64_t stride, const int8_t* step) {
    AddStep<Begins>(a, stride, hn::Load(kI8, step), hn::Load(kI8, step + kVectorBytes));
  }

  HWY_INLINE void AddHeader(const int8_t* header, int32_t zero) {
    const Sums starts[] = {Way::Start(hn::Load(kI8, header), zero),
                           Way::Start(hn::Load(kI8, header + kVectorBytes), zero)};
    Update([&](Sums sum, int, int v) SP_VECTOR_LAMBDA { return hn::Add(sum, starts[v]); });
  }

  HWY_INLINE void AddSteps(const uint8_t* a, int64_t stride, const int8_t* b, int64_t steps) {
    for (; steps >= 4; steps -= 4, a += 4 * kStepDepth, b += 4 * kStepBytes) {
      SP_UNROLL
      for (int i = 0; i < 4; ++i) AddStep(a + i * kStepDepth, stride, b + i * kStepBytes);
    }
    for (; steps > 0; --steps, a += kStepDepth, b += kStepBytes) AddStep(a, stride, b);
  }
};

// The first four tiles each fetch a quarter of every chunk of the next panel.
HWY_INLINE void PrefetchShare(const BytePanel& panel, int64_t tile, int64_t chunk) {
  if (tile >= 4) return;
  const int8_t* share = panel.next + chunk * kChunkBytes + tile * (kChunkBytes / 4);
  SP_UNROLL
  for (int64_t i = 0; i < kChunkBytes / 4; i += 64) __builtin_prefetch(share + i, 0, 2);
}

template <int Rows, typename Way>
HWY_NOINLINE void DotTile(const ByteRows& rows, int64_t row, const BytePanel& panel, int32_t* out) {
  SumTile<Rows, Way> tile;
  tile.Clear();
  for (int64_t chunk = 0, left = panel.steps; left > 0; ++chunk, left -= kChunkSteps) {
    if (Rows > 1) PrefetchShare(panel, row / kRows, chunk);
    const int8_t* header = panel.data + chunk * kChunkBytes;
    tile.AddHeader(header, rows.zero);
    tile.AddSteps(rows.data + row * rows.stride + chunk * kChunkDepth, rows.stride,
                  header + kStepBytes, std::min(left, kChunkSteps));
  }
  tile.Update([&](Sums sum, int r, int v) SP_VECTOR_LAMBDA {
    hn::StoreU(sum, kI32, out + r * kColumns + v * kLanes);
    return sum;
  });
}

template <auto WholeTile, auto OneRow>
void MultiplyByTiles(const ByteRows& rows, const BytePanel& panel, int32_t* out) {
  int64_t row = 0;
  for (; rows.count - row > kRows / 2; row += kRows)
    WholeTile(rows, row, panel, out + row * kColumns);
  for (; row < rows.count; ++row) OneRow(rows, row, panel, out + row * kColumns);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

// Keeps the compiler from regrouping a chain of additions, for which it lacks the registers.
HWY_INLINE Sums InOrder(Sums sums) {
  asm("" : "+v"(sums.raw));
  return sums;
}

HWY_INLINE Sums Widened(hn::Vec<decltype(kI16)> pairs) {
  return hn::WidenMulPairwiseAdd(kI32, pairs, hn::Set(kI16, 1));
}

struct ByWidePairs : ByDots {
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    return InOrder(hn::Add(sums, Widened(hn::SatWidenMulPairwiseAdd(kI16, a, b))));
  }
  static HWY_INLINE Sums Total(Sums sums) { return sums; }
};

// Each lane holds two sums of 16 bits.
struct ByNarrowPairs {
  static HWY_INLINE Sums Start(Weights header, int32_t zero) {
    return hn::BitCast(
        kI32, hn::Mul(hn::BitCast(kI16, header), hn::Set(kI16, static_cast<int16_t>(-zero))));
  }
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    const auto pairs = hn::SatWidenMulPairwiseAdd(kI16, a, b);
    return InOrder(hn::BitCast(kI32, hn::Add(hn::BitCast(kI16, sums), pairs)));
  }
  static HWY_INLINE Sums Total(Sums sums) { return Widened(hn::BitCast(kI16, sums)); }
};

// One chunk of a tile, whose sums are added to `out`.
template <int Rows>
struct PairChunk {
  template <typename Way>
  HWY_INLINE SumTile<Rows, Way> Begin() const {
    SumTile<Rows, Way> tile;
    tile.Clear();
    tile.AddHeader(header, zero);
    return tile;
  }

  template <typename Way>
  HWY_INLINE void Flush(SumTile<Rows, Way>& tile) const {
    tile.Update([&](Sums sum, int r, int v) SP_VECTOR_LAMBDA {
      int32_t* total = out + r * kColumns + v * kLanes;
      hn::StoreU(hn::Add(Way::Total(sum), hn::LoadU(kI32, total)), kI32, total);
      return sum;
    });
  }

  template <typename Way>
  HWY_INLINE void AddAtOnce() const {
    auto tile = Begin<Way>();
    tile.AddSteps(a, stride, header + kStepBytes, steps);
    Flush(tile);
  }

  template <int Group>
  HWY_INLINE void AddInGroups() const {
    const int8_t* b = header + kStepBytes;
    int64_t step = 0;
    for (; step + Group <= steps; step += Group) {
      SumTile<Rows, ByNarrowPairs> tile;
      tile.template AddStep<true>(a + step * kStepDepth, stride, b + step * kStepBytes);
      SP_UNROLL
      for (int i = 1; i < Group; ++i)
        tile.AddStep(a + (step + i) * kStepDepth, stride, b + (step + i) * kStepBytes);
      Flush(tile);
    }
    if (step == steps && zero == 0) return;
    auto rest = Begin<ByWidePairs>();
    for (; step < steps; ++step) rest.AddStep(a + step * kStepDepth, stride, b + step * kStepBytes);
    Flush(rest);
  }

  // First the even weights of the risky steps and all of the others, and then the odd ones.
  template <typename Way>
  HWY_INLINE void AddApart(uint32_t risky) const {
    auto tile = Begin<Way>();
    const auto add = [&](int64_t step, int32_t kept) SP_VECTOR_LAMBDA {
      const int8_t* b = header + (step + 1) * kStepBytes;
      const Weights mask = hn::BitCast(kI8, hn::Set(kI32, kept));
      tile.AddStep(a + step * kStepDepth, stride, hn::And(hn::Load(kI8, b), mask),
                   hn::And(hn::Load(kI8, b + kVectorBytes), mask));
    };
    static constexpr int32_t kKept[] = {-1, 0x00FF00FF};
    for (int64_t step = 0; step < steps; ++step) add(step, kKept[(risky >> step) & 1]);
    for (; risky != 0; risky &= risky - 1) add(std::countr_zero(risky), ~kKept[1]);
    Flush(tile);
  }

  HWY_INLINE void Add(const RowChunk& rows, const ByteChunk& weights) const {
    const bool narrow = rows.norm * weights.norm <= INT16_MAX;
    if (rows.range * weights.pair_reach > INT16_MAX) {
      return narrow ? AddApart<ByNarrowPairs>(weights.risky_steps)
                    : AddApart<ByWidePairs>(weights.risky_steps);
    }
    if (narrow) return AddAtOnce<ByNarrowPairs>();
    if (rows.range * weights.four_step_reach <= INT16_MAX) return AddInGroups<4>();
    if (rows.range * weights.two_step_reach <= INT16_MAX) return AddInGroups<2>();
    AddAtOnce<ByWidePairs>();
  }

  const uint8_t* a;
  const int8_t* header;
  int32_t* out;
  int64_t stride, steps;
  int32_t zero;
};

template <int Rows>
HWY_NOINLINE void PairTile(const ByteRows& rows, int64_t row, const BytePanel& shared,
                           int32_t* out) {
  const BytePanel panel = shared;
  const int64_t stride = rows.stride;
  const uint8_t* a = rows.data + row * stride;
  const RowChunk* bounds = rows.chunks + row / kRows * (stride / kChunkDepth);
  SP_UNROLL
  for (int i = 0; i < 2 * Rows; ++i) hn::StoreU(hn::Zero(kI32), kI32, out + i * kLanes);
  for (int64_t chunk = 0, left = panel.steps; left > 0; ++chunk, left -= kChunkSteps) {
    if (Rows > 1) PrefetchShare(panel, row / kRows, chunk);
    PairChunk<Rows>{a + chunk * kChunkDepth,
                    panel.data + chunk * kChunkBytes,
                    out,
                    stride,
                    std::min(left, kChunkSteps),
                    bounds[chunk].zero}
        .Add(bounds[chunk], panel.chunks[chunk]);
  }
}

// Highway's target for VNNI would compile every kernel once more, and needs later extensions too.
struct ByVnni : ByDots {
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return sums;
  }
};

#endif

void TransposeBytes(const uint8_t* in, int64_t stride, int64_t rows, int64_t columns, uint8_t* out,
                    int64_t out_stride) {
  constexpr int kSide = 16;
  if (rows < kSide || columns < kSide)
    return TransposeByElement(in, stride, rows, columns, out, out_stride);
  const hn::FixedTag<uint8_t, kSide> d;
  // The last square along each axis overlaps the one before it.
  for (int64_t r = 0; r < rows; r += kSide) {
    for (int64_t c = 0; c < columns; c += kSide) {
      const int64_t top = std::min(r, rows - kSide), left = std::min(c, columns - kSide);
      hn::Vec<decltype(d)> lines[2][kSide];
      _Pragma("GCC unroll 16") for (int i = 0; i < kSide; ++i) {
        lines[0][i] = hn::LoadU(d, in + (top + i) * stride + left);
      }
      SP_UNROLL
      for (int round = 0; round < 4; ++round) {
        const auto& from = lines[round % 2];
        SP_UNROLL
        for (int64_t i = 0; i < kSide / 2; ++i) {
          lines[1 - round % 2][2 * i] = hn::InterleaveLower(d, from[i], from[i + kSide / 2]);
          lines[1 - round % 2][2 * i + 1] = hn::InterleaveUpper(d, from[i], from[i + kSide / 2]);
        }
      }
      _Pragma("GCC unroll 16") for (int i = 0; i < kSide; ++i) {
        hn::StoreU(lines[0][i], d, out + (left + i) * out_stride + top);
      }
    }
  }
}

template <bool Pairs, auto WholeTile, auto OneRow>
constexpr SimdByteSums kKernels = {kColumns,
                                   kRows,
                                   Summarize,
                                   Interleave,
                                   SurveyChunk<Pairs>,
                                   SurveyRows<Pairs>,
                                   MultiplyByTiles<WholeTile, OneRow>,
                                   MultiplyChannels,
                                   TransposeBytes,
                                   RaisePeaks};

const SimdByteSums* ByteSumsForTarget() {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni"))
    return &kKernels<false, DotTile<kRows, ByVnni>, DotTile<1, ByVnni> >;
#endif
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return &kKernels<true, PairTile<kRows>, PairTile<1> >;
#else
  return &kKernels<false, DotTile<kRows, ByDots>, DotTile<1, ByDots> >;
#endif
}

#endif

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(ByteSumsForTarget);

const SimdByteSums& SelectSimdByteSums() { return *HWY_DYNAMIC_DISPATCH(ByteSumsForTarget)(); }

}  // namespace shapeproof
#endif
