// Transposes bytes, and pools them.
#if defined(SHAPEPROOF_SIMD_BYTE_MOVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_MOVES_INL_H
#undef SHAPEPROOF_SIMD_BYTE_MOVES_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_MOVES_INL_H
#endif

#include <algorithm>

#include "engine/backends/cpu/operators/simd_byte_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

inline void TransposeByElement(const uint8_t* in, int64_t stride, int64_t rows, int64_t columns,
                               uint8_t* out, int64_t out_stride) {
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) out[c * out_stride + r] = in[r * stride + c];
  }
}

inline void RaisePeaks(const uint8_t* in, int64_t size, uint8_t flip, uint8_t* peaks) {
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

#if HWY_TARGET != HWY_SCALAR
// The planes of a colour image.
inline void InterleaveThreeRows(const uint8_t* in, int64_t stride, int64_t columns, uint8_t* out) {
  for (int64_t c = 0; c < columns; c += kVectorBytes) {
    const int64_t left = std::min(c, columns - kVectorBytes);
    hn::StoreInterleaved3(hn::LoadU(kU8, in + left), hn::LoadU(kU8, in + stride + left),
                          hn::LoadU(kU8, in + 2 * stride + left), kU8, out + 3 * left);
  }
}

inline void TransposeBytes(const uint8_t* in, int64_t stride, int64_t rows, int64_t columns,
                           uint8_t* out, int64_t out_stride) {
  constexpr int kSide = 16;
  if (rows == 3 && out_stride == 3 && columns >= kVectorBytes)
    return InterleaveThreeRows(in, stride, columns, out);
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
#endif

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
