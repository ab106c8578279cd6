// Arm's dot product of signed bytes. Highway uses it only in a target that would compile every
// kernel once more, and needs later extensions too.
#if defined(SHAPEPROOF_SIMD_ARM_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_ARM_DOTS_INL_H
#undef SHAPEPROOF_SIMD_ARM_DOTS_INL_H
#else
#define SHAPEPROOF_SIMD_ARM_DOTS_INL_H
#endif

#include "engine/backends/cpu/simd_vectors-inl.h"

#define SP_MAY_HAVE_ARM_DOTS (HWY_TARGET_IS_NEON && HWY_ARCH_ARM_A64 && HWY_OS_LINUX)
#if SP_MAY_HAVE_ARM_DOTS
#include <sys/auxv.h>
#endif

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {

#if SP_MAY_HAVE_ARM_DOTS
inline bool HasArmDots() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

// The assembler takes `sdot` only if the whole file is for Armv8.2, so it is encoded here from the
// numbers of its registers.
asm(".irp n, "
    "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    ".set .Lnumber_of_v\\n, \\n\n"
    ".endr");

// Adds to each lane the products of its four bytes in `a` and in `b`.
template <typename Sums, typename A, typename B>
HWY_INLINE Sums AddArmDots(Sums sums, A a, B b) {
  asm(".inst 0x4e809400 | .Lnumber_of_%0 | (.Lnumber_of_%1 << 5) | (.Lnumber_of_%2 << 16)"
      : "+w"(sums.raw)
      : "w"(a.raw), "w"(b.raw));
  return sums;
}
#endif

}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
