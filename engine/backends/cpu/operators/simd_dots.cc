#include "engine/backends/cpu/operators/simd_dots.h"

#include <algorithm>
#include <numeric>

#include "base/simd_targets.h"
#include "engine/backends/portable/long_sums.h"
#include "engine/backends/portable/scalar.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/operators/simd_dots.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The loops over a tile must unroll, or its sums would not stay in registers.
#define SP_UNROLL _Pragma("GCC unroll 4")

// Writes the sums of a tile over as many whole vectors as fit in `depth`, and returns the depth
// that they cover.
template <int Rows, int Columns, typename A, typename B, typename Sum>
HWY_INLINE int64_t SumVectors(const RowDots<A, B, Sum>& dots, const A* a, const B* b, int64_t depth,
                              Sum (&totals)[Rows][Columns]) {
  const hn::ScalableTag<A> d;
  const hn::ScalableTag<Sum> wide;
  const int64_t lanes = hn::Lanes(d);
  hn::Vec<decltype(wide)> sums[Rows][Columns];
  SP_UNROLL for (auto& row : sums) { SP_UNROLL for (auto& sum : row) sum = hn::Zero(wide); }
  int64_t k = 0;
  for (; k + lanes <= depth; k += lanes) {
    SP_UNROLL for (int c = 0; c < Columns; ++c) {
      const auto stored = hn::LoadU(hn::Rebind<B, decltype(d)>(), b + c * dots.b_stride + k);
      SP_UNROLL for (int r = 0; r < Rows; ++r) {
        const auto left = hn::LoadU(d, a + r * dots.depth + k);
        sums[r][c] = hn::MulAdd(left, stored, sums[r][c]);
      }
    }
  }
  SP_UNROLL for (int r = 0; r < Rows; ++r) {
    SP_UNROLL for (int c = 0; c < Columns; ++c) {
      totals[r][c] = hn::GetLane(hn::SumOfLanes(wide, sums[r][c]));
    }
  }
  return k;
}

// The same for the whole depth, in stretches.
template <int Rows, int Columns, typename A, typename B, typename Sum>
HWY_NOINLINE int64_t SumStretches(const RowDots<A, B, Sum>& dots, const A* a, const B* b,
                                  int64_t stretch, Sum (&totals)[Rows][Columns]) {
  double earlier[Rows * Columns] = {};
  int64_t done = 0;
  for (int64_t k = 0; k < dots.depth; k += stretch) {
    done += SumVectors(dots, a + k, b + k, std::min(stretch, dots.depth - k), totals);
    for (int i = 0; i < Rows * Columns; ++i) {
      Sum& total = totals[i / Columns][i % Columns];
      total = static_cast<Sum>(earlier[i] += total);
    }
  }
  return done;
}

template <int Rows, int Columns, typename A, typename B, typename Sum>
HWY_NOINLINE void Tile(const RowDots<A, B, Sum>& dots, int64_t row, int64_t column) {
  const A* a = dots.a + row * dots.depth;
  const B* b = dots.b + column * dots.b_stride;
  Sum totals[Rows][Columns] = {};
  int64_t done = 0;
  // Each lane has a sum of its own.
  const int64_t stretch = kStretch * hn::Lanes(hn::ScalableTag<Sum>());
  if (dots.depth <= stretch) {
    done = SumVectors(dots, a, b, dots.depth, totals);
  } else {
    done = SumStretches(dots, a, b, stretch, totals);
  }
  for (int i = 0; i < Rows * Columns; ++i) {
    const int r = i / Columns, c = i % Columns;
    Sum total = totals[r][c];
    for (int64_t k = done; k < dots.depth; ++k) {
      total = WrappingAdd<Sum>(total, a[r * dots.depth + k] * b[c * dots.b_stride + k]);
    }
    dots.out[(row + r) * dots.out_stride + column + c] = total;
  }
}

template <int Rows, typename Dots>
void Band(const Dots& dots, int64_t row, int64_t column, int64_t end) {
  for (; column + 4 <= end; column += 4) Tile<Rows, 4>(dots, row, column);
  for (; column < end; ++column) Tile<Rows, 1>(dots, row, column);
}

// A few rows of `b` stay in the cache while all of `a` passes them.
template <typename Dots>
void AllTiles(const Dots& dots) {
  for (int64_t column = 0; column < dots.columns; column += kDotColumns) {
    const int64_t end = std::min(dots.columns, column + kDotColumns);
    int64_t row = 0;
    for (; row + 3 <= dots.rows; row += 3) Band<3>(dots, row, column, end);
    for (; row < dots.rows; ++row) Band<1>(dots, row, column, end);
  }
}

void FloatDots(const RowDots<float, float, float>& dots) { AllTiles(dots); }

template <int Bits>
void DequantizeBlocks(const CodeBlocks& in, float* out) {
  // Each lane shifts its own code out of a word that all lanes hold.
  constexpr int64_t kCodesInWord = 32 / Bits;
  constexpr bool kShifts = Bits < 8;
  const hn::CappedTag<float, kCodesInWord> d;
  const hn::RebindToUnsigned<decltype(d)> words;
  const hn::RebindToSigned<decltype(d)> integers;
  const int64_t lanes = hn::Lanes(d);
  const auto places = hn::Mul(hn::Iota(words, 0), hn::Set(words, Bits));
  const auto mask = hn::Set(words, (1U << Bits) - 1);
  for (int64_t block = 0; block < in.blocks; ++block) {
    const int64_t begin = block * in.block_size, end = begin + in.block_size;
    const float zero = in.zeros[block], scale = in.scales[block];
    for (int64_t i = begin; kShifts && i < end; i += lanes) {
      uint32_t word = 0;
      hwy::CopyBytes<sizeof(word)>(in.codes + i / kCodesInWord * sizeof(word), &word);
      const auto all = hn::Set(words, word >> (i % kCodesInWord * Bits));
      const auto codes = hn::BitCast(integers, hn::And(hn::Shr(all, places), mask));
      hn::StoreU(hn::Mul(hn::Sub(hn::ConvertTo(d, codes), hn::Set(d, zero)), hn::Set(d, scale)), d,
                 out + i);
    }
    for (int64_t byte = begin * Bits / 8; !kShifts && byte < end * Bits / 8; ++byte) {
      const int codes = in.codes[byte];
      SP_UNROLL for (int j = 0; j < 8 / Bits; ++j) {
        const int code = (codes >> (j * Bits)) & ((1 << Bits) - 1);
        out[byte * (8 / Bits) + j] = (static_cast<float>(code) - zero) * scale;
      }
    }
  }
}

void DequantizeAny(const CodeBlocks& in, float* out) {
  (in.bits == 2   ? DequantizeBlocks<2>
   : in.bits == 4 ? DequantizeBlocks<4>
                  : DequantizeBlocks<8>)(in, out);
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(FloatDots);
HWY_EXPORT(DequantizeAny);

void Compute(const RowDots<float, float, float>& dots) { HWY_DYNAMIC_DISPATCH(FloatDots)(dots); }

void Compute(const RowDots<double, double, double>& dots) {
  for (int64_t r = 0; r < dots.rows; ++r) {
    for (int64_t c = 0; c < dots.columns; ++c) {
      const double* a = dots.a + r * dots.depth;
      dots.out[r * dots.out_stride + c] =
          std::inner_product(a, a + dots.depth, dots.b + c * dots.b_stride, 0.0);
    }
  }
}

void Dequantize(const CodeBlocks& in, float* out) { HWY_DYNAMIC_DISPATCH(DequantizeAny)(in, out); }

}  // namespace shapeproof
#endif
