// Reads f16 and bf16 as floats. Highway includes this file once for each target.
#if defined(SHAPEPROOF_SIMD_HALVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_HALVES_INL_H
#undef SHAPEPROOF_SIMD_HALVES_INL_H
#else
#define SHAPEPROOF_SIMD_HALVES_INL_H
#endif

#include <algorithm>

#include "engine/backends/cpu/simd_vectors-inl.h"
#include "ops/types/tensor.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {

// One vector of floats, from the elements at `position` on.
template <DType Stored>
HWY_INLINE Floats LoadWidened(const void* elements, int64_t position) {
  if constexpr (Stored == DType::kF32) {
    return LoadFloats(static_cast<const float*>(elements) + position);
  } else {
    const hn::RebindToUnsigned<FloatTag> words;
    const auto bits = hn::LoadU(hn::Rebind<uint16_t, FloatTag>(),
                                static_cast<const uint16_t*>(elements) + position);
    if constexpr (Stored == DType::kBF16) {
      return hn::BitCast(kTag, hn::ShiftLeft<16>(hn::PromoteTo(words, bits)));
    }
    const Floats value =
        hn::PromoteTo(kTag, hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), bits));
    if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) return value;
    // Without an instruction for it, Highway takes infinities and NaN for numbers from 2^16 on.
    const Floats special = hn::Or(value, hn::BitCast(kTag, hn::Set(words, 0x7f800000)));
    return hn::IfThenElse(hn::Ge(hn::Abs(value), Splat(0x1p16F)), special, value);
  }
}

// The same for fewer than kLanes elements, with zeros after them.
template <DType Stored>
HWY_INLINE Floats LoadFewWidened(const void* elements, int64_t position, int64_t count) {
  if constexpr (Stored == DType::kF32) {
    return hn::LoadN(kTag, static_cast<const float*>(elements) + position, count);
  } else {
    uint16_t few[kLanes] = {};
    std::copy_n(static_cast<const uint16_t*>(elements) + position, count, few);
    return LoadWidened<Stored>(few, 0);
  }
}

}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
