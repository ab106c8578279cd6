// Depthwise filters of bytes, as floats: a multiply-add is one instruction, and needs no shuffle.
#if defined(SHAPEPROOF_SIMD_BYTE_PIXELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_PIXELS_INL_H
#undef SHAPEPROOF_SIMD_BYTE_PIXELS_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_PIXELS_INL_H
#endif

#include <algorithm>

#include "engine/backends/cpu/operators/simd_byte_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

template <bool Whole>
HWY_INLINE void MakeSomePixels(const ChannelBytes& shared, float* out) {
  const ChannelBytes in = shared;
  const StepReader reader = StepReader::Of(in.zero, in.flip);
  for (int64_t i = 0; i < in.count; ++i) {
    SP_UNROLL
    for (int64_t lane = 0; lane < kColumns; lane += kLanes, out += kLanes) {
      const uint8_t* at = in.data + i * in.stride + (Whole ? lane : std::min(lane, in.channels));
      const int64_t size = std::max<int64_t>(in.channels - lane, 0);
      StoreFloats(reader.Read(Whole ? hn::LoadU(kLaneBytes, at) : hn::LoadN(kLaneBytes, at, size)),
                  out);
    }
  }
}

inline void MakePixels(const ChannelBytes& in, float* out) {
  in.channels == kColumns ? MakeSomePixels<true>(in, out) : MakeSomePixels<false>(in, out);
}

// One vector of channels, in a tile of windows.
struct PixelTile {
  HWY_INLINE void Clear() {
    SP_UNROLL
    for (Floats& sum : sums) sum = hn::Zero(kTag);
  }

  HWY_INLINE void AddTap(const float* pixels, int64_t step, const float* filter) {
    const Floats weights = LoadFloats(filter);
    SP_UNROLL
    for (int i = 0; i < kPixelTile; ++i)
      sums[i] = hn::MulAdd(LoadFloats(pixels + i * step * kColumns), weights, sums[i]);
  }

  // Windows that overlap share what is loaded.
  template <int Step>
  HWY_INLINE void AddThreeTaps(const float* pixels, const float* filter) {
    const Floats weights[] = {LoadFloats(filter), LoadFloats(filter + kColumns),
                              LoadFloats(filter + 2 * kColumns)};
    _Pragma("GCC unroll 16") for (int x = 0; x < (kPixelTile - 1) * Step + 3; ++x) {
      const Floats pixel = LoadFloats(pixels + x * kColumns);
      SP_UNROLL
      for (int tap = 0; tap < 3; ++tap) {
        const int i = (x - tap) / Step;
        if (x >= tap && i < kPixelTile && i * Step + tap == x)
          sums[i] = hn::MulAdd(pixel, weights[tap], sums[i]);
      }
    }
  }

  template <bool Adds>
  HWY_INLINE void Store(int32_t* out) const {
    SP_UNROLL
    for (int i = 0; i < kPixelTile; ++i, out += kColumns) {
      const Sums sum = hn::ConvertInRangeTo(kI32, sums[i]);
      hn::StoreU(Adds ? hn::Add(sum, hn::LoadU(kI32, out)) : sum, kI32, out);
    }
  }

  Floats sums[kPixelTile];
};

// For the taps from `first` up to `last`. A `Step` other than 0 is that of taps in threes.
template <int Step, bool Adds>
void MultiplySomeTaps(const PixelWindows& shared, int64_t first, int64_t last, int32_t* out) {
  const PixelWindows in = shared;
  for (int64_t window = 0; window < in.count; window += kPixelTile) {
    for (int64_t lane = 0; lane < kColumns; lane += kLanes) {
      const int64_t at = window * in.step * kColumns + lane;
      PixelTile tile;
      tile.Clear();
      for (int64_t tap = first; tap < last; tap += Step == 0 ? 1 : 3) {
        const float* filter = in.filters + tap * kColumns + lane;
        if constexpr (Step == 0) {
          tile.AddTap(in.taps[tap] + at, in.step, filter);
        } else {
          tile.AddThreeTaps<Step>(in.taps[tap] + at, filter);
        }
      }
      tile.Store<Adds>(out + window * kColumns + lane);
    }
  }
}

inline void MultiplyPixels(const PixelWindows& in, int32_t* out) {
  static_assert(kExactTaps % 3 == 0);
  (!in.in_threes || in.step > 2 ? MultiplySomeTaps<0, false>
   : in.step == 1               ? MultiplySomeTaps<1, false>
                  : MultiplySomeTaps<2, false>)(in, 0, std::min(in.tap_count, kExactTaps), out);
  for (int64_t tap = kExactTaps; tap < in.tap_count; tap += kExactTaps)
    MultiplySomeTaps<0, true>(in, tap, std::min(in.tap_count, tap + kExactTaps), out);
}

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
