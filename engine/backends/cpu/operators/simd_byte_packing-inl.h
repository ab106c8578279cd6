// Lays out both operands of a product of bytes.
#if defined(SHAPEPROOF_SIMD_BYTE_PACKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_PACKING_INL_H
#undef SHAPEPROOF_SIMD_BYTE_PACKING_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_PACKING_INL_H
#endif

#include <algorithm>

#include "engine/backends/cpu/operators/simd_byte_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

inline ByteSummary Summarize(const uint8_t* bytes, int64_t size) {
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

inline void Interleave(const uint8_t* rows, int64_t stride, uint8_t centre, int8_t* step) {
  const hn::CappedTag<uint8_t, kColumns> d;
  const auto row = [&](int64_t k) SP_VECTOR_LAMBDA {
    return hn::Sub(hn::LoadU(d, rows + k * stride), hn::Set(d, centre));
  };
  hn::StoreInterleaved4(row(0), row(1), row(2), row(3), d, reinterpret_cast<uint8_t*>(step));
}

inline void SumColumns(const int8_t* data, int64_t steps, int8_t* header, ByteChunk* /*chunks*/) {
  for (int64_t half = 0; half < kStepBytes; half += kVectorBytes) {
    Sums totals = hn::Zero(kI32);
    for (int64_t step = 0; step < steps; ++step)
      totals = hn::SumOfMulQuadAccumulate(kI32, hn::Set(kU8, 1),
                                          hn::Load(kI8, data + step * kStepBytes + half), totals);
    hn::Store(hn::BitCast(kI8, totals), kI8, header + half);
  }
}

// One tile's part of a chunk. The zero point fills up the last vector of each row.
HWY_INLINE void PackTile(const uint8_t* in, int64_t stride, int64_t size, uint8_t flip,
                         int32_t zero, uint8_t* out) {
  const Quads flips = hn::Set(kU8, flip), zeros = hn::Set(kU8, static_cast<uint8_t>(zero));
  for (int64_t k = 0; k < size; k += kVectorBytes) {
    const auto inside = hn::FirstN(kU8, size - k);
    SP_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Quads some = hn::Xor(hn::LoadU(kU8, in + r * stride + k), flips);
      hn::Store(hn::IfThenElse(inside, some, zeros), kU8, out + r * kChunkDepth + k);
    }
  }
}

inline void SumRows(const uint8_t* in, int64_t first, int64_t last, uint8_t flip,
                    const ByteRows& rows) {
  const int64_t depth = rows.depth;
  const Quads flips = hn::Set(kU8, flip);
  for (int64_t row = first; rows.sums != nullptr && row < last; ++row, in += depth) {
    auto total = hn::Zero(kU64);
    int64_t k = 0;
    for (; k + kVectorBytes <= depth; k += kVectorBytes)
      total = hn::Add(total, hn::SumsOf8(hn::Xor(hn::LoadU(kU8, in + k), flips)));
    const Quads rest = hn::Xor(hn::LoadU(kU8, in + k), flips);
    total = hn::Add(total, hn::SumsOf8(hn::IfThenElseZero(hn::FirstN(kU8, depth - k), rest)));
    rows.sums[row] = static_cast<int32_t>(hn::ReduceSum(kU64, total) - rows.zero * depth);
  }
}

// Tile by tile.
inline void PackRowsForDots(const uint8_t* in, int64_t first, int64_t last, uint8_t flip,
                            const ByteRows& shared) {
  const ByteRows rows = shared;
  SumRows(in, first, last, flip, rows);
  uint8_t* out = rows.data + first * ChunksOf(rows) * kChunkDepth;
  for (int64_t row = first; row < last; row += kRows, in += kRows * rows.depth) {
    for (int64_t k = 0; k < rows.depth; k += kChunkDepth, out += kTileBytes)
      PackTile(in + k, rows.depth, std::min(kChunkDepth, rows.depth - k), flip, rows.zero, out);
  }
}

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
