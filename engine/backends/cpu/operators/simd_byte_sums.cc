#include "engine/backends/cpu/operators/simd_byte_sums.h"

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/operators/simd_byte_sums.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/operators/simd_byte_moves-inl.h"
#include "engine/backends/cpu/operators/simd_byte_pixels-inl.h"
#if HWY_TARGET == HWY_SCALAR
#include "engine/backends/cpu/operators/simd_byte_loops-inl.h"
#else
#include "engine/backends/cpu/operators/simd_byte_packing-inl.h"
#include "engine/backends/cpu/operators/simd_byte_products-inl.h"
#endif
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
#include "engine/backends/cpu/operators/simd_byte_pairs-inl.h"
#include "engine/backends/cpu/operators/simd_byte_winograd-inl.h"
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
                                            false,
                                            nullptr,
                                            Summarize,
                                            Interleave,
                                            [](const int8_t*, int64_t, int8_t*, ByteChunk*) {},
                                            PackRows,
                                            MultiplyByElement,
                                            MakePixels,
                                            MultiplyPixels,
                                            TransposeByElement,
                                            RaisePeaks};
  return &kKernels;
}

#else

template <bool InPairs, auto SurveyPanel, auto PackRows, auto Multiply,
          const SimdByteWinograd* Winograd = nullptr>
constexpr SimdByteSums kKernels = {kColumns,       kRows,          InPairs,   Winograd, Summarize,
                                   Interleave,     SurveyPanel,    PackRows,  Multiply, MakePixels,
                                   MultiplyPixels, TransposeBytes, RaisePeaks};

const SimdByteSums* ByteSumsForTarget() {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni"))
    return &kKernels<false, SumColumns, PackRowsForDots, MultiplyByDots<ByVnni> >;
#elif SP_MAY_HAVE_ARM_DOTS
  if (HasArmDots())
    return &kKernels<false, SumColumns, PackRowsForDots, MultiplyByDots<ByArmDots> >;
#endif
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return &kKernels<true, SurveyPanelForPairs, PackRowsForPairs, MultiplyByPairs, &kWinogradKernels>;
#else
  return &kKernels<false, SumColumns, PackRowsForDots, MultiplyByDots<ByDots> >;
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
