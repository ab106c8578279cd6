#include "engine/cpu/simd_gemm.h"

#include <algorithm>

#include "engine/cpu/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/simd_gemm.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, kMaxPanelWidth / 2>;
using Vec = hn::Vec<Tag>;
constexpr int kLanes = hn::MaxLanes(Tag());
constexpr int kWidth = 2 * kLanes;
constexpr int kUnroll = 4;

// The loops over a tile's rows must unroll, or its sums would not stay in registers.
#define SP_UNROLL _Pragma("GCC unroll 8")

template <int Rows>
HWY_INLINE void AddOuterProduct(const float* a, int64_t row_stride, const float* b,
                                Vec (&sums)[Rows][2]) {
  const Tag d;
  const Vec left = hn::Load(d, b);
  const Vec right = hn::Load(d, b + kLanes);
  SP_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const Vec factor = hn::Set(d, a[r * row_stride]);
    sums[r][0] = hn::MulAdd(factor, left, sums[r][0]);
    sums[r][1] = hn::MulAdd(factor, right, sums[r][1]);
  }
}

// Writes whole rows of the panel's width to `out`. Prefetches a line for each kUnroll of depth.
template <int Rows>
HWY_NOINLINE void MultiplyTile(const PanelProduct& product, int64_t first_row, float* out,
                               int64_t out_stride, const float* prefetch) {
  const Tag d;
  Vec sums[Rows][2];
  SP_UNROLL
  for (int r = 0; r < Rows; ++r) {
    sums[r][0] = sums[r][1] = hn::Zero(d);
    __builtin_prefetch(out + r * out_stride, /*write=*/1);
  }
  const int64_t row_stride = product.a.row_stride;
  const int64_t depth_stride = product.a.depth_stride;
  const float* a = product.a.data + first_row * product.a.tile_stride;
  const float* b = product.panel;
  for (int64_t steps = product.depth / kUnroll; steps > 0; --steps, prefetch += kWidth) {
    __builtin_prefetch(prefetch, /*write=*/0, /*locality=*/2);
    SP_UNROLL
    for (int k = 0; k < kUnroll; ++k, a += depth_stride, b += kWidth) {
      AddOuterProduct(a, row_stride, b, sums);
    }
  }
  for (int64_t steps = product.depth % kUnroll; steps > 0;
       --steps, a += depth_stride, b += kWidth) {
    AddOuterProduct(a, row_stride, b, sums);
  }

  const Vec alpha = hn::Set(d, product.alpha);
  const bool accumulate = product.accumulate;
  const float* row_bias = product.row_bias;
  SP_UNROLL
  for (int r = 0; r < Rows; ++r, out += out_stride) {
    const Vec bias = hn::Set(d, row_bias != nullptr ? row_bias[first_row + r] : 0.0F);
    const Vec left = accumulate ? hn::LoadU(d, out) : bias;
    const Vec right = accumulate ? hn::LoadU(d, out + kLanes) : bias;
    hn::StoreU(hn::MulAdd(alpha, sums[r][0], left), d, out);
    hn::StoreU(hn::MulAdd(alpha, sums[r][1], right), d, out + kLanes);
  }
}

void MultiplyPanel(const PanelProduct& product) {
  static constexpr decltype(&MultiplyTile<1>) kByRows[kTileRows] = {
      MultiplyTile<1>, MultiplyTile<2>, MultiplyTile<3>,
      MultiplyTile<4>, MultiplyTile<5>, MultiplyTile<6>};
  for (int64_t row = 0; row < product.rows; row += kTileRows) {
    const int64_t rows = std::min<int64_t>(kTileRows, product.rows - row);
    // Tiles take turns to fetch a share of the next panel.
    const int64_t share = row / kTileRows % kUnroll;
    const float* prefetch = product.next_panel + share * (product.depth / kUnroll) * kWidth;
    float* out = product.out + row * product.out_stride;
    if (product.columns == kWidth) {
      kByRows[rows - 1](product, row, out, product.out_stride, prefetch);
      continue;
    }
    float edge[kTileRows * kWidth] = {};
    for (int64_t r = 0; r < rows && product.accumulate; ++r) {
      std::copy_n(out + r * product.out_stride, product.columns, edge + r * kWidth);
    }
    kByRows[rows - 1](product, row, edge, kWidth, prefetch);
    for (int64_t r = 0; r < rows; ++r) {
      std::copy_n(edge + r * kWidth, product.columns, out + r * product.out_stride);
    }
  }
}

SimdGemm GemmForTarget() { return {kWidth, MultiplyPanel}; }

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(GemmForTarget);

SimdGemm SelectSimdGemm() { return HWY_DYNAMIC_DISPATCH(GemmForTarget)(); }

}  // namespace shapeproof
#endif
