#pragma once

// Include before any Highway header. Each target compiles the kernels once more, so those that add
// little to the baseline, AVX2, AVX-512 and NEON are left out. The kernels also hold vectors in
// arrays, which rules out SVE and RVV.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
