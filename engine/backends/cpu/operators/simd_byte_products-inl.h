// Exact sums of products of bytes.
#if defined(SHAPEPROOF_SIMD_BYTE_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_PRODUCTS_INL_H
#undef SHAPEPROOF_SIMD_BYTE_PRODUCTS_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_PRODUCTS_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/backends/cpu/operators/simd_byte_vectors-inl.h"
#include "engine/backends/cpu/simd_arm_dots-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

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

inline void MultiplyChannels(const ChannelWindows& windows, int64_t first, int32_t* out) {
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

#if SP_MAY_HAVE_ARM_DOTS
// The rows become signed by losing 128, and so does their zero point.
struct ByArmDots {
  static HWY_INLINE Sums Start(Weights header, int32_t zero) {
    return ByDots::Start(header, zero - 128);
  }
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    return AddArmDots(sums, hn::Xor(a, hn::Set(kU8, 128)), b);
  }
};
#endif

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

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
