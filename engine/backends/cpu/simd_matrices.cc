#include "engine/backends/cpu/simd_matrices.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/simd_targets.h"
#include "engine/backends/cpu/stretches.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/simd_matrices.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

// The inner loop takes the longer side: an image has many pixels of three channels.
void CopyOneByOne(StridedMatrix in, float* out, int64_t out_stride) {
  int64_t out_step = 1;
  if (in.rows > in.columns) {
    in = {in.data, in.columns, in.rows, in.column_stride, in.row_stride};
    std::swap(out_step, out_stride);
  }
  for (int64_t row = 0; row < in.rows; ++row, in.data += in.row_stride, out += out_stride) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < in.columns; ++i) {
      std::memcpy(out + i * out_step, in.data + i * in.column_stride, sizeof(float));
    }
  }
}

#if HWY_TARGET == HWY_SCALAR
constexpr auto kCopyTurned = CopyOneByOne;
#else
constexpr int64_t kSquare = 4;

HWY_INLINE void TurnSquare(const float* in, int64_t in_stride, float* out, int64_t out_stride) {
  const hn::FixedTag<float, kSquare> tag;
  const auto a = hn::LoadU(tag, in);
  const auto b = hn::LoadU(tag, in + in_stride);
  const auto c = hn::LoadU(tag, in + 2 * in_stride);
  const auto d = hn::LoadU(tag, in + 3 * in_stride);
  const auto ac_low = hn::InterleaveLower(tag, a, c);
  const auto bd_low = hn::InterleaveLower(tag, b, d);
  const auto ac_high = hn::InterleaveUpper(tag, a, c);
  const auto bd_high = hn::InterleaveUpper(tag, b, d);
  hn::StoreU(hn::InterleaveLower(tag, ac_low, bd_low), tag, out);
  hn::StoreU(hn::InterleaveUpper(tag, ac_low, bd_low), tag, out + out_stride);
  hn::StoreU(hn::InterleaveLower(tag, ac_high, bd_high), tag, out + 2 * out_stride);
  hn::StoreU(hn::InterleaveUpper(tag, ac_high, bd_high), tag, out + 3 * out_stride);
}

// For contiguous columns. A block is a cache line each way, and the last squares overlap.
void CopyTurned(StridedMatrix in, float* out, int64_t out_stride) {
  constexpr int64_t kBlock = 16;
  if (in.rows < kSquare || in.columns < kSquare) return CopyOneByOne(in, out, out_stride);
  for (int64_t top = 0; top < in.rows; top += kBlock) {
    for (int64_t left = 0; left < in.columns; left += kBlock) {
      for (int64_t r = top; r < std::min(top + kBlock, in.rows); r += kSquare) {
        const int64_t row = std::min(r, in.rows - kSquare);
        for (int64_t c = left; c < std::min(left + kBlock, in.columns); c += kSquare) {
          const int64_t column = std::min(c, in.columns - kSquare);
          TurnSquare(in.data + row + column * in.column_stride, in.column_stride,
                     out + row * out_stride + column, out_stride);
        }
      }
    }
  }
}
constexpr auto kCopyTurned = CopyTurned;
#endif

void Copy(const StridedMatrix& matrix, float* out, int64_t out_stride) {
  StridedMatrix in = matrix;
  if (in.column_stride == 1) {
    for (; in.rows > 0; --in.rows, in.data += in.row_stride, out += out_stride) {
      CopyFloats(in.data, out, in.columns);
    }
  } else if (in.column_stride == 0) {
    for (; in.rows > 0; --in.rows, in.data += in.row_stride, out += out_stride) {
      const Floats value = Splat(*in.data);
      WriteRow(out, in.columns, [&](Place) SP_VECTOR_LAMBDA { return value; });
    }
  } else if (in.row_stride == 1) {
    kCopyTurned(in, out, out_stride);
  } else {
    CopyOneByOne(in, out, out_stride);
  }
}

template <int Vectors>
HWY_INLINE void MixStretch(const StridedMatrix& matrix, const float* weights, Place at,
                           Floats (&sums)[Vectors]) {
  SP_UNROLL
  for (int v = 0; v < Vectors; ++v) sums[v] = Splat(0);
  const float* row = matrix.data;
  for (int64_t r = 0; r < matrix.rows; ++r, row += matrix.row_stride) {
    const Floats weight = Splat(weights[r]);
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[v] = hn::MulAdd(weight, at.Load(row + v * kLanes), sums[v]);
  }
}

template <int Vectors>
HWY_INLINE void MixColumns(const StridedMatrix& matrix, const float* weights, Place at,
                           float* out) {
  Floats sums[Vectors];
  if (matrix.rows <= kStretch) {
    MixStretch(matrix, weights, at, sums);
  } else {
    StretchTotals<Vectors * kLanes> totals(Vectors * kLanes);
    for (int64_t row = 0; row < matrix.rows; row += kStretch) {
      MixStretch({matrix.data + row * matrix.row_stride, std::min(kStretch, matrix.rows - row),
                  matrix.columns, matrix.row_stride},
                 weights + row, at, sums);
      SP_UNROLL
      for (int v = 0; v < Vectors; ++v) StoreFloats(sums[v], totals.floats() + v * kLanes);
      totals.AddFloats();
    }
    const float* rounded = totals.Round();
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[v] = LoadFloats(rounded + v * kLanes);
  }
  SP_UNROLL
  for (int v = 0; v < Vectors; ++v) at.Store(sums[v], out + v * kLanes);
}

// A single vector waits for each sum, so it takes about as long as eight.
template <int Vectors>
HWY_INLINE void MixColumnsFrom(int64_t i, const StridedMatrix& matrix, const float* weights,
                               float* out) {
  for (; i + Vectors * kLanes <= matrix.columns; i += Vectors * kLanes)
    MixColumns<Vectors>(matrix, weights, {i}, out);
  if constexpr (Vectors > 1) {
    MixColumnsFrom<Vectors / 2>(i, matrix, weights, out);
  } else if (i < matrix.columns) {
    MixColumns<1>(matrix, weights, Place::Last(matrix.columns), out);
  }
}

void MixRows(const StridedMatrix& matrix, const float* weights, float* out) {
  MixColumnsFrom<8>(0, matrix, weights, out);
}

void Choose(const uint8_t* mask, int64_t step, const MaskChoice& choice, float* scores,
            int64_t size) {
  const hn::RebindToSigned<FloatTag> integers;
  const hn::Rebind<uint8_t, FloatTag> bytes;
  const auto kept = [](bool keeps)
                        SP_VECTOR_LAMBDA { return hn::FirstN(kTag, keeps ? kLanes : 0); };
  const auto keeps_false = kept(choice.keeps[0]);
  const auto keeps_true = kept(choice.keeps[1]);
  const Floats for_false = Splat(choice.constants[0]);
  const Floats for_true = Splat(choice.constants[1]);
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    const auto flags =
        step == 0 ? hn::Set(integers, *mask) : hn::PromoteTo(integers, hn::LoadU(bytes, mask + i));
    const Floats score = LoadFloats(scores + i);
    StoreFloats(hn::IfThenElse(hn::RebindMask(kTag, hn::Eq(flags, hn::Zero(integers))),
                               hn::Add(hn::IfThenElseZero(keeps_false, score), for_false),
                               hn::Add(hn::IfThenElseZero(keeps_true, score), for_true)),
                scores + i);
  }
  for (; i < size; ++i) {
    const size_t side = mask[i * step] != 0 ? 1 : 0;
    scores[i] = (choice.keeps[side] ? scores[i] : 0) + choice.constants[side];
  }
}

SimdMatrices MatricesForTarget() { return {Copy, MixRows, Choose}; }

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(MatricesForTarget);

SimdMatrices SelectSimdMatrices() { return HWY_DYNAMIC_DISPATCH(MatricesForTarget)(); }

}  // namespace shapeproof
#endif
