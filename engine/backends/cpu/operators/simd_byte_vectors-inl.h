// The sizes and vectors that the kernels on bytes share.
#if defined(SHAPEPROOF_SIMD_BYTE_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_VECTORS_INL_H
#undef SHAPEPROOF_SIMD_BYTE_VECTORS_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_VECTORS_INL_H
#endif

#include "engine/backends/cpu/operators/simd_byte_sums.h"
#include "engine/backends/cpu/simd_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

constexpr int64_t kColumns = 2 * kLanes, kStepBytes = kStepDepth * kColumns;
constexpr int64_t kChunkBytes = kChunkSteps * kStepBytes;
constexpr int kRows = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 8 : 4;
constexpr int64_t kTileBytes = kRows * kChunkDepth;  // In one chunk.
static_assert(kColumns <= kMaxBytePanelWidth);

HWY_INLINE int64_t TilesOf(const ByteRows& rows) { return (rows.count + kRows - 1) / kRows; }
HWY_INLINE int64_t ChunksOf(const ByteRows& rows) {
  return (rows.depth + kChunkDepth - 1) / kChunkDepth;
}
// The others are multiplied one by one.
HWY_INLINE int64_t RowsInTiles(const ByteRows& rows) {
  return (rows.count + kRows / 2 - 1) / kRows * kRows;
}

constexpr hn::ScalableTag<int32_t> kI32;
using Sums = hn::Vec<decltype(kI32)>;
constexpr hn::Rebind<uint8_t, FloatTag> kLaneBytes;

// Makes floats of bytes, less their zero point.
struct StepReader {
  // With these bits above it, a byte is a float that is 2^23 larger.
  static constexpr float kBase = 0x1p23F;

  static HWY_INLINE StepReader Of(int32_t zero, uint8_t flip) {
    return {hn::Set(kI32, hwy::BitCastScalar<int32_t>(kBase) | flip),
            Splat(kBase + static_cast<float>(zero))};
  }

  HWY_INLINE Floats Read(hn::Vec<decltype(kLaneBytes)> some) const {
    return hn::Sub(hn::BitCast(kTag, hn::Xor(hn::PromoteTo(kI32, some), bits)), zero);
  }

  Sums bits;
  Floats zero;
};

#if HWY_TARGET != HWY_SCALAR
constexpr hn::ScalableTag<uint8_t> kU8;
constexpr hn::ScalableTag<int8_t> kI8;
constexpr hn::ScalableTag<int16_t> kI16;
constexpr hn::ScalableTag<uint16_t> kU16;
constexpr hn::ScalableTag<uint64_t> kU64;
constexpr int64_t kVectorBytes = kStepBytes / 2;
using Quads = hn::Vec<decltype(kU8)>;
using Weights = hn::Vec<decltype(kI8)>;
#endif

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
