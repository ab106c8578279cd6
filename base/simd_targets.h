#pragma once

// Include before any Highway header. Each target compiles the kernels once more, so there are only
// AVX-512, AVX2 and a baseline: SSE2, NEON or portable code. The kernels also hold vectors in
// arrays, which rules out SVE and RVV. simd_targets.cc must detect each target above the baseline.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_EMU128 | HWY_SCALAR))
#define HWY_DISABLE_PCLMUL_AES
#define HWY_HEADER_ONLY
