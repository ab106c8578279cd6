// For a vector of one lane, which cannot be cut into bytes. These need neither headers nor bounds.
#if defined(SHAPEPROOF_SIMD_BYTE_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_LOOPS_INL_H
#undef SHAPEPROOF_SIMD_BYTE_LOOPS_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_LOOPS_INL_H
#endif

#include "engine/backends/cpu/operators/simd_byte_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

inline ByteSummary Summarize(const uint8_t* /*bytes*/, int64_t /*size*/) { return {0, 255, 0}; }

inline void Interleave(const uint8_t* rows, int64_t stride, uint8_t centre, int8_t* step) {
  for (int64_t i = 0; i < kStepBytes; ++i)
    step[i] = static_cast<int8_t>(rows[i % kStepDepth * stride + i / kStepDepth] - centre);
}

inline void PackRows(const uint8_t* in, int64_t first, int64_t last, uint8_t flip,
                     const ByteRows& rows) {
  for (int64_t row = first; row < last; ++row) {
    uint32_t sum = 0;
    for (int64_t k = 0; k < rows.depth; ++k)
      sum += (rows.data[row * rows.depth + k] = *in++ ^ flip) - rows.zero;
    if (rows.sums != nullptr) rows.sums[row] = static_cast<int32_t>(sum);
  }
}

inline void MultiplyByElement(const ByteRows& rows, const BytePanel& panel, int32_t* out) {
  for (int64_t i = 0; i < rows.count * kColumns; ++i) {
    const uint8_t* row = rows.data + i / kColumns * rows.depth;
    uint32_t sum = 0;
    for (int64_t k = 0; k < rows.depth; ++k) {
      const int8_t* step = panel.data + k / kStepDepth * kStepBytes;
      sum += (row[k] - rows.zero) * step[i % kColumns * kStepDepth + k % kStepDepth];
    }
    out[i] = static_cast<int32_t>(sum);
  }
}

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
