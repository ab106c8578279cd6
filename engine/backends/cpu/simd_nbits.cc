#include "engine/backends/cpu/simd_nbits.h"

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/simd_nbits.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_nbits_bytes-inl.h"
#include "engine/backends/cpu/simd_nbits_floats-inl.h"
#include "engine/backends/cpu/simd_nbits_packing-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

SimdNBits NBitsForTarget() {
  using namespace nbits;
  SimdNBits kernels = {
      FitHalves, PackScales,     PackCodes,    Quantize, MultiplyQuantized<UsualDots>,
      PadAndSum, MultiplyFloats, DequantizeAny};
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni"))
    kernels.multiply_quantized = MultiplyQuantized<WideDots<Vnni>>;
#elif SP_MAY_HAVE_ARM_DOTS
  if (HasArmDots()) kernels.multiply_quantized = MultiplyQuantized<WideDots<ArmDots>>;
#endif
  return kernels;
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(NBitsForTarget);

SimdNBits SelectSimdNBits() { return HWY_DYNAMIC_DISPATCH(NBitsForTarget)(); }

}  // namespace shapeproof
#endif
