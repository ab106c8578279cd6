// What all vector kernels are built from. Highway includes this file once for each target.
#if defined(SHAPEPROOF_SIMD_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_VECTORS_INL_H
#undef SHAPEPROOF_SIMD_VECTORS_INL_H
#else
#define SHAPEPROOF_SIMD_VECTORS_INL_H
#endif

#include <cstdint>

#include "hwy/highway.h"

// A loop over an array of vectors must unroll, or they would not stay in registers.
#define SP_UNROLL _Pragma("GCC unroll 8")
// For a lambda that works on vectors.
#define SP_VECTOR_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
constexpr FloatTag kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

HWY_INLINE Floats Splat(float value) { return hn::Set(kTag, value); }
HWY_INLINE Floats LoadFloats(const float* in) { return hn::LoadU(kTag, in); }
HWY_INLINE void StoreFloats(Floats values, float* out) { hn::StoreU(values, kTag, out); }

// A NaN in x stays. On x86, Max and Min give their second operand if either is one.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
HWY_INLINE Floats AtLeast(Floats x, Floats low) { return hn::Max(low, x); }
HWY_INLINE Floats AtMost(Floats x, Floats high) { return hn::Min(high, x); }
#else
HWY_INLINE Floats AtLeast(Floats x, Floats low) { return hn::IfThenElse(hn::Lt(x, low), low, x); }
HWY_INLINE Floats AtMost(Floats x, Floats high) { return hn::IfThenElse(hn::Gt(x, high), high, x); }
#endif
HWY_INLINE Floats Clip(Floats x, Floats low, Floats high) { return AtMost(AtLeast(x, low), high); }

// A NaN in either stays.
HWY_INLINE Floats Larger(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtLeast(a, b));
}
HWY_INLINE Floats Smaller(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtMost(a, b));
}

// These three are for fewer than kLanes floats. Only AVX-512 has quick masks for memory.
#if HWY_TARGET == HWY_AVX3
HWY_INLINE Floats LoadShort(const float* in, int64_t size) { return hn::LoadN(kTag, in, size); }
HWY_INLINE void StoreShort(Floats values, float* out, int64_t size) {
  hn::StoreN(values, kTag, out, size);
}
HWY_INLINE void CopyShort(const float* in, float* out, int64_t size) {
  StoreShort(LoadShort(in, size), out, size);
}
#else
HWY_INLINE void CopyShort(const float* in, float* out, int64_t size) {
  SP_UNROLL
  for (int64_t piece = kLanes / 2; piece > 0; piece /= 2) {
    if ((size & piece) == 0) continue;
    __builtin_memcpy(out, in, piece * sizeof(float));
    in += piece;
    out += piece;
  }
}

HWY_INLINE Floats LoadShort(const float* in, int64_t size) {
  float lanes[kLanes];
  StoreFloats(Splat(0), lanes);
  CopyShort(in, lanes, size);
  return LoadFloats(lanes);
}

HWY_INLINE void StoreShort(Floats values, float* out, int64_t size) {
  float lanes[kLanes];
  StoreFloats(values, lanes);
  CopyShort(lanes, out, size);
}
#endif

// One vector's place in rows of one size. Nothing outside a row is touched.
struct Place {
  int64_t start;
  int64_t size = kLanes;

  // The last vector of a row overlaps the one before it, or is short if the row is.
  static HWY_INLINE Place Last(int64_t row_size) {
    return row_size < kLanes ? Place{0, row_size} : Place{row_size - kLanes};
  }

  HWY_INLINE Floats Load(const float* row) const {
    return size == kLanes ? LoadFloats(row + start) : LoadShort(row + start, size);
  }

  HWY_INLINE void Store(Floats values, float* row) const {
    size == kLanes ? StoreFloats(values, row + start) : StoreShort(values, row + start, size);
  }
};

// Writes make(place) all along a row. `make` may read that row at the same place.
template <typename Make>
HWY_INLINE void WriteRow(float* out, int64_t size, const Make& make) {
  const Place last = Place::Last(size);
  const Floats end = make(last);
  for (int64_t i = 0; i < last.start; i += kLanes) StoreFloats(make(Place{i}), out + i);
  last.Store(end, out);
}

// For rows too short to be worth a call to memcpy.
HWY_INLINE void CopyFloats(const float* in, float* out, int64_t size) {
  if (size < kLanes) return CopyShort(in, out, size);
  WriteRow(out, size, [&](Place at) SP_VECTOR_LAMBDA { return at.Load(in); });
}

}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
