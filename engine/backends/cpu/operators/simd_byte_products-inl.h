// Exact sums of products of bytes.
#if defined(SHAPEPROOF_SIMD_BYTE_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_PRODUCTS_INL_H
#undef SHAPEPROOF_SIMD_BYTE_PRODUCTS_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_PRODUCTS_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "engine/backends/cpu/operators/simd_byte_vectors-inl.h"
#include "engine/backends/cpu/simd_arm_dots-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

// The ways to add products to a lane of 32 bits. `Start` gives what the zero point takes away.

struct ByDots {
  static HWY_INLINE Sums Start(Weights header, int32_t zero) {
    return hn::Mul(hn::BitCast(kI32, header), hn::Set(kI32, -zero));
  }
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    return hn::SumOfMulQuadAccumulate(kI32, a, b, sums);
  }
};

#if SP_MAY_HAVE_ARM_DOTS
// The rows become signed by losing 128, and so does their zero point.
struct ByArmDots {
  static HWY_INLINE Sums Start(Weights header, int32_t zero) {
    return ByDots::Start(header, zero - 128);
  }
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    return AddArmDots(sums, hn::Xor(a, hn::Set(kU8, 128)), b);
  }
};
#endif

// Its rows lie `Stride` bytes apart.
template <int Rows, typename Way, int64_t Stride = kChunkDepth>
struct SumTile {
  Sums sums[Rows][2];

  // Sets each sum to change(sum, its row, its vector).
  template <typename Change>
  HWY_INLINE void Update(const Change& change) {
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) {
      SP_UNROLL
      for (int v = 0; v < 2; ++v) sums[r][v] = change(sums[r][v], r, v);
    }
  }

  HWY_INLINE void Clear() {
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) sums[r][0] = sums[r][1] = hn::Zero(kI32);
  }

  HWY_INLINE void Store(int32_t* out, int64_t stride = kColumns) {
    Update([&](Sums sum, int r, int v) SP_VECTOR_LAMBDA {
      hn::StoreU(sum, kI32, out + r * stride + v * kLanes);
      return sum;
    });
  }

  // With `Begins`, the step's products replace the sums.
  template <bool Begins = false>
  HWY_INLINE void AddStep(const uint8_t* a, Weights left, Weights right) {
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) {
      int32_t quad = 0;
      std::memcpy(&quad, a + r * Stride, sizeof(quad));
      const Quads quads = hn::BitCast(kU8, hn::Set(kI32, quad));
      sums[r][0] = Way::Add(Begins ? hn::Zero(kI32) : sums[r][0], quads, left);
      sums[r][1] = Way::Add(Begins ? hn::Zero(kI32) : sums[r][1], quads, right);
    }
  }

  template <bool Begins = false>
  HWY_INLINE void AddStep(const uint8_t* a, const int8_t* step) {
    AddStep<Begins>(a, hn::Load(kI8, step), hn::Load(kI8, step + kVectorBytes));
  }

  HWY_INLINE void AddHeader(const int8_t* header, int32_t zero) {
    const Sums starts[] = {Way::Start(hn::Load(kI8, header), zero),
                           Way::Start(hn::Load(kI8, header + kVectorBytes), zero)};
    Update([&](Sums sum, int, int v) SP_VECTOR_LAMBDA { return hn::Add(sum, starts[v]); });
  }

  HWY_INLINE void AddSteps(const uint8_t* a, const int8_t* b, int64_t steps) {
    for (; steps >= 4; steps -= 4, a += 4 * kStepDepth, b += 4 * kStepBytes) {
      SP_UNROLL
      for (int i = 0; i < 4; ++i) AddStep(a + i * kStepDepth, b + i * kStepBytes);
    }
    for (; steps > 0; --steps, a += kStepDepth, b += kStepBytes) AddStep(a, b);
  }
};

// The first four tiles each fetch a quarter of a chunk that is needed later.
HWY_INLINE void PrefetchShare(const int8_t* chunk, int64_t tile) {
  if (tile >= 4) return;
  const int8_t* share = chunk + tile * (kChunkBytes / 4);
  SP_UNROLL
  for (int64_t i = 0; i < kChunkBytes / 4; i += 64) __builtin_prefetch(share + i, 0, 2);
}

template <int Rows, typename Way>
HWY_NOINLINE void DotTile(const ByteRows& rows, int64_t row, const BytePanel& panel, int32_t* out) {
  const uint8_t* a =
      rows.data + row / kRows * ChunksOf(rows) * kTileBytes + row % kRows * kChunkDepth;
  SumTile<Rows, Way> tile;
  tile.Clear();
  tile.AddHeader(panel.headers, rows.zero);
  for (int64_t chunk = 0, left = panel.steps; left > 0; ++chunk, left -= kChunkSteps) {
    if (Rows > 1) PrefetchShare(panel.next + chunk * kChunkBytes, row / kRows);
    tile.AddSteps(a + chunk * kTileBytes, panel.data + chunk * kChunkBytes,
                  std::min(left, kChunkSteps));
  }
  tile.Store(out);
}

template <typename Way>
void MultiplyByDots(const ByteRows& rows, const BytePanel& panel, int32_t* out) {
  int64_t row = 0;
  for (; row < RowsInTiles(rows); row += kRows)
    DotTile<kRows, Way>(rows, row, panel, out + row * kColumns);
  for (; row < rows.count; ++row) DotTile<1, Way>(rows, row, panel, out + row * kColumns);
}

#if HWY_TARGET == HWY_AVX3
// Highway's target for VNNI would compile every kernel once more, and needs later extensions too.
struct ByVnni : ByDots {
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return sums;
  }
};
#endif

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
