// The kernels of simd_byte_winograd.h, where bytes would otherwise be multiplied in pairs.
#if defined(SHAPEPROOF_SIMD_BYTE_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_WINOGRAD_INL_H
#undef SHAPEPROOF_SIMD_BYTE_WINOGRAD_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_WINOGRAD_INL_H
#endif

#include "engine/backends/cpu/operators/simd_byte_pairs-inl.h"
#include "engine/backends/cpu/operators/simd_byte_winograd.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

inline int64_t ReachOfPanel(const int8_t* panel, int64_t steps) {
  Sums peak = hn::Zero(kI32);
  for (int64_t half = 0; half < kStepBytes; half += kVectorBytes) {
    Sums positive = hn::Zero(kI32), all = hn::Zero(kI32);
    for (int64_t step = 0; step < steps; ++step) {
      const Weights some = hn::Load(kI8, panel + step * kStepBytes + half);
      positive = ByWidePairs::Add(positive, hn::Set(kU8, 1), hn::ZeroIfNegative(some));
      all = ByWidePairs::Add(all, hn::Set(kU8, 1), some);
    }
    peak = hn::Max(peak, hn::Max(positive, hn::Sub(positive, all)));
  }
  return hn::ReduceMax(kI32, peak);
}

// Applies a transform of `From` vectors into `To` along both axes of what read(y, x) gives.
template <int From, int To, typename Read, typename Along, typename Write>
HWY_INLINE void TransformBothAxes(const Read& read, const Along& along, const Write& write) {
  using Vector = decltype(read(0, 0));
  Vector half_done[To][From], in[From], out[To];
  for (int x = 0; x < From; ++x) {
    SP_UNROLL
    for (int y = 0; y < From; ++y) in[y] = read(y, x);
    along(in, out);
    SP_UNROLL
    for (int y = 0; y < To; ++y) half_done[y][x] = out[y];
  }
  for (int y = 0; y < To; ++y) {
    along(half_done[y], out);
    SP_UNROLL
    for (int x = 0; x < To; ++x) write(y, x, out[x]);
  }
}

inline void TransformInputs(const uint8_t* const* inputs, int64_t first, int32_t zero, uint8_t flip,
                            const SquareSlice& slice, int64_t square) {
  using Tag = hn::FixedTag<int16_t, kSliceUnit>;
  using Unit = hn::Vec<Tag>;
  const hn::Rebind<uint8_t, Tag> narrow;
  // A step's even weights are multiplied together, and then its odd ones.
  const auto order =
      hn::Dup128VecFromValues(narrow, 0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15);
  const auto along = [](const Unit* d, Unit* t) SP_VECTOR_LAMBDA {
    const Unit even = hn::Sub(d[4], d[2]), odd = hn::Sub(d[3], d[1]);
    const Unit far_even = hn::Sub(d[4], hn::ShiftLeft<2>(d[2])),
               far_odd = hn::Sub(d[3], hn::ShiftLeft<2>(d[1]));
    t[0] = hn::Add(hn::ShiftLeft<2>(hn::Sub(d[0], d[2])), even);
    t[1] = hn::Add(far_even, far_odd), t[2] = hn::Sub(far_even, far_odd);
    t[3] = hn::Add(even, hn::Add(odd, odd)), t[4] = hn::Sub(even, hn::Add(odd, odd));
    t[5] = hn::Sub(hn::Sub(d[5], d[3]), hn::ShiftLeft<2>(odd));
  };
  const int64_t stride = SquareSlice::Stride(slice.lines), channels = slice.channels;
  int16_t* const out = slice.data + square * kSliceChannels;
  for (int64_t k = 0; k < channels; k += kSliceUnit) {
    const auto read = [&](int y, int x) SP_VECTOR_LAMBDA {
      const auto some = hn::Xor(hn::LoadU(narrow, inputs[y * kSquareInputs + x] + first + k),
                                hn::Set(narrow, flip));
      return hn::Sub(hn::PromoteTo(Tag(), hn::TableLookupBytes(some, order)),
                     hn::Set(Tag(), static_cast<int16_t>(zero)));
    };
    TransformBothAxes<kSquareInputs, kSquareInputs>(
        read, along, [&](int y, int x, Unit point) SP_VECTOR_LAMBDA {
          hn::Store(point, Tag(), out + (y * kSquareInputs + x) * stride + k);
        });
  }
}

// Each point has, for each pair of channels, two vectors of columns.
inline void TransformFilters(const int8_t* steps, int64_t tap_bytes, const int16_t* zeros,
                             const SquareSlice& slice) {
  using Halves = hn::Vec<decltype(kI16)>;
  const auto along = [](const Halves* g, Halves* t) SP_VECTOR_LAMBDA {
    const Halves near = hn::Add(g[0], g[2]), far = hn::Add(g[0], hn::ShiftLeft<2>(g[2])),
                 twice = hn::Add(g[1], g[1]);
    t[0] = g[0], t[1] = hn::Add(near, g[1]), t[2] = hn::Sub(near, g[1]);
    t[3] = hn::Add(far, twice), t[4] = hn::Sub(far, twice), t[5] = g[2];
  };
  int16_t* out = slice.data;
  for (const int8_t* end = steps + slice.channels * kColumns; steps != end; steps += kStepBytes) {
    for (int i = 0; i < 4; ++i, out += 2 * kLanes) {
      const Halves zero = hn::LoadU(kI16, zeros + i % 2 * 2 * kLanes);
      const auto read = [&](int y, int x) SP_VECTOR_LAMBDA {
        const Halves both = hn::BitCast(
            kI16, hn::Load(kI8, steps + (y * 3 + x) * tap_bytes + i % 2 * kVectorBytes));
        return hn::Sub(hn::ShiftRight<8>(i < 2 ? hn::ShiftLeft<8>(both) : both), zero);
      };
      TransformBothAxes<3, kSquareInputs>(
          read, along, [&](int y, int x, Halves point) SP_VECTOR_LAMBDA {
            hn::Store(point, kI16, out + (y * kSquareInputs + x) * SquareSlice::Stride(kColumns));
          });
    }
  }
}

struct ByHalves {
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    return InOrder(
        hn::Add(sums, hn::WidenMulPairwiseAdd(kI32, hn::BitCast(kI16, a), hn::BitCast(kI16, b))));
  }
};

inline void MultiplySquares(const SquareSlice& inputs, const SquareSlice& filters, bool adds,
                            int32_t* sums) {
  const int64_t squares = inputs.lines, steps = inputs.channels / 2;
  constexpr int64_t kSquareSums = kSquarePoints * kColumns;
  for (int64_t point = 0; point < kSquarePoints; ++point) {
    const int16_t* a = inputs.data + point * SquareSlice::Stride(squares);
    const auto* b =
        reinterpret_cast<const int8_t*>(filters.data + point * SquareSlice::Stride(kColumns));
    for (int64_t square = 0; square < squares; square += kSquareTile) {
      int32_t* out = sums + square * kSquareSums + point * kColumns;
      SumTile<kSquareTile, ByHalves, 2 * kSliceChannels> tile;
      tile.Clear();
      if (adds) {
        tile.Update([&](Sums, int r, int v) SP_VECTOR_LAMBDA {
          return hn::Load(kI32, out + r * kSquareSums + v * kLanes);
        });
      }
      tile.AddSteps(reinterpret_cast<const uint8_t*>(a + square * kSliceChannels), b, steps);
      tile.Store(out, kSquareSums);
    }
  }
}

inline void TransformSums(const int32_t* sums, int32_t* out, int64_t stride) {
  const auto along = [](const Sums* m, Sums* y) SP_VECTOR_LAMBDA {
    const Sums near_even = hn::ShiftLeft<2>(hn::Add(m[1], m[2])),
               near_odd = hn::ShiftLeft<2>(hn::Sub(m[2], m[1]));
    const Sums far_even = hn::Add(m[3], m[4]), far_odd = hn::Sub(m[3], m[4]);
    y[0] = hn::Add(hn::Mul(m[0], hn::Set(kI32, 6)), hn::Sub(far_even, near_even));
    y[1] = hn::Add(near_odd, hn::Add(far_odd, far_odd));
    y[2] = hn::Sub(hn::ShiftLeft<2>(far_even), near_even);
    y[3] = hn::Add(hn::Mul(m[5], hn::Set(kI32, 24)), hn::Add(near_odd, hn::ShiftLeft<3>(far_odd)));
  };
  constexpr uint32_t kNinth = 0x38E38E39;
  static_assert(kNinth * 9 == 1);
  for (int64_t lane = 0; lane < kColumns; lane += kLanes) {
    const auto read = [&](int y, int x) SP_VECTOR_LAMBDA {
      return hn::Load(kI32, sums + (y * kSquareInputs + x) * kColumns + lane);
    };
    TransformBothAxes<kSquareInputs, kSquareSide>(
        read, along, [&](int y, int x, Sums scaled) SP_VECTOR_LAMBDA {
          hn::Store(hn::ShiftRight<6>(hn::Mul(scaled, hn::Set(kI32, kNinth))), kI32,
                    out + (y * stride + x) * kColumns + lane);
        });
  }
}

constexpr SimdByteWinograd kWinogradKernels = {ReachOfPanel, TransformInputs, TransformFilters,
                                               MultiplySquares, TransformSums};

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
