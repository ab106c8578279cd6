#include "engine/backends/cpu/operators/simd_byte_sums.h"

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/operators/simd_byte_sums.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/operators/simd_byte_moves-inl.h"
#if HWY_TARGET == HWY_SCALAR
#include "engine/backends/cpu/operators/simd_byte_loops-inl.h"
#else
#include "engine/backends/cpu/operators/simd_byte_products-inl.h"
#include "engine/backends/cpu/operators/simd_byte_surveys-inl.h"
#endif
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

using namespace bytes;

#if HWY_TARGET == HWY_SCALAR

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
#elif SP_MAY_HAVE_ARM_DOTS
  if (HasArmDots()) return &kKernels<false, DotTile<kRows, ByArmDots>, DotTile<1, ByArmDots> >;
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
