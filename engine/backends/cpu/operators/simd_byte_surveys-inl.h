// Finds the bounds that keep sums of 16 bits from saturating.
#if defined(SHAPEPROOF_SIMD_BYTE_SURVEYS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_SURVEYS_INL_H
#undef SHAPEPROOF_SIMD_BYTE_SURVEYS_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_SURVEYS_INL_H
#endif

#include <algorithm>

#include "engine/backends/cpu/operators/simd_byte_packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

HWY_INLINE void WritePairHeader(const int8_t* data, int64_t steps, int8_t* header) {
  auto left = hn::Zero(kI16), right = left;
  const Quads ones = hn::Set(kU8, 1);
  for (const int8_t* step = data; step != data + steps * kStepBytes; step += kStepBytes) {
    left = hn::Add(left, hn::SatWidenMulPairwiseAdd(kI16, ones, hn::Load(kI8, step)));
    right =
        hn::Add(right, hn::SatWidenMulPairwiseAdd(kI16, ones, hn::Load(kI8, step + kVectorBytes)));
  }
  hn::Store(hn::BitCast(kI8, left), kI8, header);
  hn::Store(hn::BitCast(kI8, right), kI8, header + kVectorBytes);
}

HWY_INLINE ByteChunk SurveyWeights(const int8_t* data, int64_t steps) {
  constexpr int kGroups[] = {1, 2, 4, kChunkSteps};
  // In sixteens, rounded up.
  hn::Vec<decltype(kU16)> squares[4], peaks[4];
  SP_UNROLL
  for (int i = 0; i < 4; ++i) squares[i] = peaks[i] = hn::Zero(kU16);
  uint32_t risky = 0;
  for (int64_t half = 0; half < kStepBytes; half += kVectorBytes) {
    for (int64_t step = 0; step < steps; ++step) {
      const auto both = hn::BitCast(kI16, hn::Load(kI8, data + step * kStepBytes + half));
      const auto even = hn::ShiftRight<8>(hn::ShiftLeft<8>(both)), odd = hn::ShiftRight<8>(both);
      const auto large = hn::Gt(hn::Abs(hn::Add(even, odd)), hn::Set(kI16, INT16_MAX / 255));
      risky |= uint32_t{!hn::AllFalse(kI16, large)} << step;
      const auto pair = hn::BitCast(kU16, hn::Add(hn::Mul(even, even), hn::Mul(odd, odd)));
      const auto square = hn::ShiftRight<4>(hn::Add(pair, hn::Set(kU16, 15)));
      SP_UNROLL
      for (int i = 0; i < 4; ++i) {
        squares[i] = step % kGroups[i] == 0 ? square : hn::Add(squares[i], square);
        peaks[i] = hn::Max(peaks[i], squares[i]);
      }
    }
  }
  const auto limit = [&](int i) SP_VECTOR_LAMBDA {
    const int peak = std::max<int>(hn::ReduceMax(kU16, peaks[i]), 1);
    return static_cast<uint16_t>(std::min(INT16_MAX * INT16_MAX / (4 * 16) / peak, UINT16_MAX - 1));
  };
  return {{limit(0), limit(1), limit(2), limit(3)}, static_cast<uint16_t>(risky)};
}

inline void SurveyPanelForPairs(const int8_t* data, int64_t steps, int8_t* headers,
                                ByteChunk* chunks) {
  for (int64_t chunk = 0; steps > 0; ++chunk, steps -= kChunkSteps, data += kChunkBytes) {
    chunks[chunk] = SurveyWeights(data, std::min(steps, kChunkSteps));
    if (headers != nullptr)
      WritePairHeader(data, std::min(steps, kChunkSteps), headers + chunk * kStepBytes);
  }
}

// Rows are surveyed four at a time, and half a chunk at a time.
constexpr int64_t kHalfChunk = kChunkDepth / 2;
constexpr hn::FixedTag<uint8_t, kHalfChunk> kHalfBytes;
constexpr hn::Repartition<uint16_t, decltype(kHalfBytes)> kHalfPairs;
constexpr hn::Repartition<uint32_t, decltype(kHalfBytes)> kHalfSteps;
using HalfBytes = hn::Vec<decltype(kHalfBytes)>;
using Squares = hn::Vec<decltype(kHalfPairs)>;

// No less than a quarter of each pair's squared norm.
HWY_INLINE Squares SquaresOf(HalfBytes x) {
  const HalfBytes none = hn::Zero(kHalfBytes);
  const auto quarters = hn::BitCast(hn::RebindToSigned<decltype(kHalfBytes)>(),
                                    hn::AverageRound(hn::AverageRound(x, none), none));
  return hn::BitCast(kHalfPairs, hn::SatWidenMulPairwiseAdd(
                                     hn::RebindToSigned<decltype(kHalfPairs)>(), x, quarters));
}

// The sums of two steps and of four. Each block of the latter has one for each row.
struct GroupSquares {
  static HWY_INLINE GroupSquares Of(const Squares (&rows)[4]) {
    const auto zip = [](auto d, Squares a, Squares b, Squares& lower,
                        Squares& upper) SP_VECTOR_LAMBDA {
      lower = hn::BitCast(kHalfPairs, hn::InterleaveLower(d, hn::BitCast(d, a), hn::BitCast(d, b)));
      upper = hn::BitCast(kHalfPairs, hn::InterleaveUpper(d, hn::BitCast(d, a), hn::BitCast(d, b)));
    };
    Squares early[2], late[2], steps[4];
    zip(kHalfSteps, rows[0], rows[1], early[0], late[0]);
    zip(kHalfSteps, rows[2], rows[3], early[1], late[1]);
    const hn::Repartition<uint64_t, decltype(kHalfBytes)> twos;
    zip(twos, early[0], early[1], steps[0], steps[1]);
    zip(twos, late[0], late[1], steps[2], steps[3]);
    const Squares first = hn::SaturatedAdd(steps[0], steps[1]),
                  second = hn::SaturatedAdd(steps[2], steps[3]);
    return {hn::Max(first, second), hn::SaturatedAdd(first, second)};
  }

  Squares two_steps, four_steps;
};

HWY_INLINE uint8_t LeastOfTile(const uint8_t* tile, int64_t size) {
  HalfBytes least = hn::Set(kHalfBytes, 255);
  for (int64_t k = 0; k < size; k += kHalfChunk) {
    SP_UNROLL
    for (int r = 0; r < kRows; ++r)
      least = hn::Min(least, hn::Load(kHalfBytes, tile + r * kChunkDepth + k));
  }
  return hn::ReduceMin(kHalfBytes, least);
}

// Without `Shifts`, the zero point is 0, as after a ReLU. The least byte is then taken to be 0 too.
template <bool Shifts>
HWY_INLINE RowChunk SurveyTile(uint8_t* tile, int64_t size, int32_t zero) {
  const uint8_t least = Shifts ? LeastOfTile(tile, size) : 0;
  const Squares none = hn::Zero(kHalfPairs);
  Squares ones = none, twos = none, fours = none, wholes = none;
  uint32_t risky = 0;
  for (uint8_t* top = tile; top != tile + kTileBytes; top += 4 * kChunkDepth) {
    Squares total = none;
    for (int64_t k = 0; k < size; k += kHalfChunk) {
      Squares from_zero[4], peaks = none;
      SP_UNROLL
      for (int r = 0; r < 4; ++r) {
        const HalfBytes x = hn::Load(kHalfBytes, top + r * kChunkDepth + k);
        const HalfBytes shifted = hn::Sub(x, hn::Set(kHalfBytes, least));
        if (Shifts) hn::Store(shifted, kHalfBytes, top + r * kChunkDepth + k);
        peaks = hn::Max(peaks, SquaresOf(shifted));
        from_zero[r] =
            SquaresOf(Shifts ? hn::AbsDiff(x, hn::Set(kHalfBytes, static_cast<uint8_t>(zero))) : x);
      }
      // Up to this, a pair's bytes add up to 256 at most, which no weights saturate.
      const auto excess =
          hn::BitCast(kHalfSteps, hn::SaturatedSub(peaks, hn::Set(kHalfPairs, 2 * 128 * 128 / 4)));
      risky |= hn::BitsFromMask(kHalfSteps, hn::Ne(excess, hn::Zero(kHalfSteps)))
               << (k / kStepDepth);
      const GroupSquares groups = GroupSquares::Of(from_zero);
      ones = hn::Max(ones, peaks), twos = hn::Max(twos, groups.two_steps);
      fours = hn::Max(fours, groups.four_steps), total = hn::SaturatedAdd(total, groups.four_steps);
    }
    wholes = hn::Max(wholes, hn::SaturatedAdd(total, hn::SwapAdjacentBlocks(total)));
  }
  return {{hn::ReduceMax(kHalfPairs, ones), hn::ReduceMax(kHalfPairs, twos),
           hn::ReduceMax(kHalfPairs, fours), hn::ReduceMax(kHalfPairs, wholes)},
          static_cast<uint16_t>(risky),
          static_cast<int16_t>(zero - least)};
}

// Chunk by chunk.
inline void PackRowsForPairs(const uint8_t* in, int64_t first, int64_t last, uint8_t flip,
                             const ByteRows& shared) {
  const ByteRows rows = shared;
  SumRows(in, first, last, flip, rows);
  const int64_t tiles = TilesOf(rows);
  for (int64_t row = first; row < last; row += kRows, in += kRows * rows.depth) {
    for (int64_t k = 0, at = row / kRows; k < rows.depth; k += kChunkDepth, at += tiles) {
      const int64_t size = std::min(kChunkDepth, rows.depth - k);
      uint8_t* tile = rows.data + at * kTileBytes;
      PackTile(in + k, rows.depth, size, flip, rows.zero, tile);
      rows.chunks[at] = rows.zero != 0 ? SurveyTile<true>(tile, size, rows.zero)
                                       : SurveyTile<false>(tile, size, 0);
    }
  }
}

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
