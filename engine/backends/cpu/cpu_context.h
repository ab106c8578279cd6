#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/backends/cpu/simd_attention.h"
#include "engine/backends/cpu/simd_gemm.h"
#include "engine/backends/cpu/simd_matrices.h"
#include "engine/backends/cpu/simd_nbits.h"
#include "engine/backends/cpu/simd_rows.h"
#include "engine/backends/cpu/simd_windows.h"
#include "engine/backends/cpu/simd_winograd.h"
#include "engine/backends/cpu/thread_pool.h"
#include "engine/backends/portable/layout.h"

namespace shapeproof {

// What every CPU kernel runs with.
struct CpuContext {
  ThreadPool pool;
  SimdGemm gemm = SelectSimdGemm();
  SimdRows rows = SelectSimdRows();
  SimdMatrices matrices = SelectSimdMatrices();
  SimdNBits nbits = SelectSimdNBits();
  SimdAttention attention = SelectSimdAttention();
  SimdWindows windows = SelectSimdWindows();
  SimdWinograd winograd = SelectSimdWinograd();
};

// Cuts the positions from `begin` up to `end` into runs along the layout's innermost axis, and
// calls visit(first position, its offsets, length) for each.
template <int N, typename Visit>
void ForEachRun(const Layout<N>& layout, int64_t begin, int64_t end, const Visit& visit) {
  int64_t length = layout.inner_dim() - begin % layout.inner_dim();
  for (int64_t i = begin; i < end; i += length, length = layout.inner_dim()) {
    visit(i, layout.Locate(i), std::min(length, end - i));
  }
}

// The same over the whole layout, on every thread.
template <int N, typename Visit>
void ForEachRun(const CpuContext& cpu, const Layout<N>& layout, int64_t cost, const Visit& visit) {
  cpu.pool.ForRanges(layout.count, cost,
                     [&](int64_t begin, int64_t end) { ForEachRun(layout, begin, end, visit); });
}

}  // namespace shapeproof
