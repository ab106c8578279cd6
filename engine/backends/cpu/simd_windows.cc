#include "engine/backends/cpu/simd_windows.h"

#include <algorithm>
#include <limits>

#include "base/simd_targets.h"
#include "engine/backends/cpu/stretches.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/simd_windows.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

enum class Kind : uint8_t { kConvolve, kMaximum, kAverage };

template <Kind K, int Pixels, int Vectors>
HWY_INLINE void TakeTaps(const WindowRun& run, int64_t pixel, Place at,
                         Floats (&sums)[Pixels][Vectors]) {
  for (int64_t row = 0; row < run.rows; ++row) {
    const float* in = run.in + pixel * run.pixel_step + row * run.row_step;
    const float* weights =
        K == Kind::kConvolve ? run.weights + row * run.weights_row_step : nullptr;
    for (int64_t column = run.columns; column > 0; --column, in += run.column_step) {
      SP_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Floats weight = K == Kind::kConvolve ? at.Load(weights + v * kLanes) : Splat(1);
        SP_UNROLL
        for (int p = 0; p < Pixels; ++p) {
          const Floats x = at.Load(in + p * run.pixel_step + v * kLanes);
          sums[p][v] =
              K == Kind::kMaximum ? Larger(x, sums[p][v]) : hn::MulAdd(x, weight, sums[p][v]);
        }
      }
      if (K == Kind::kConvolve) weights += run.channels;
    }
  }
}

template <Kind K, int Vectors>
HWY_INLINE void TakeTapsInStretches(const WindowRun& run, int64_t pixel, Place at,
                                    Floats (&sums)[1][Vectors]) {
  StretchTotals<Vectors * kLanes> totals(Vectors * kLanes);
  ForEachStretch(run.rows, run.columns, [&](const Stretch& stretch) HWY_ATTR {
    WindowRun part = run;
    part.in += stretch.first_run * run.row_step + stretch.first_term * run.column_step;
    if (K == Kind::kConvolve)
      part.weights += stretch.first_run * run.weights_row_step + stretch.first_term * run.channels;
    part.rows = stretch.runs;
    part.columns = stretch.terms;
    Floats own[1][Vectors];
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v) own[0][v] = Splat(0);
    TakeTaps<K>(part, pixel, at, own);
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v) StoreFloats(own[0][v], totals.floats() + v * kLanes);
    totals.AddFloats();
  });
  const float* rounded = totals.Round();
  SP_UNROLL
  for (int v = 0; v < Vectors; ++v)
    sums[0][v] = hn::Add(sums[0][v], LoadFloats(rounded + v * kLanes));
}

// Eight sums in registers are enough to hide the latency of a step.
template <Kind K, int Pixels, int Vectors, bool Long>
HWY_INLINE void Block(const WindowRun& run, int64_t pixel, Place at) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  Floats sums[Pixels][Vectors];
  SP_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Floats start = K == Kind::kConvolve ? at.Load(run.bias + v * kLanes)
                                              : Splat(K == Kind::kMaximum ? -kInfinity : 0);
    SP_UNROLL
    for (int p = 0; p < Pixels; ++p) sums[p][v] = start;
  }
  if constexpr (Long) {
    TakeTapsInStretches<K>(run, pixel, at, sums);
  } else {
    TakeTaps<K>(run, pixel, at, sums);
  }
  const Floats low = Splat(run.activation.low);
  const Floats high = Splat(run.activation.high);
  const Floats taps =
      Splat(static_cast<float>(std::max(run.rows * run.columns, run.least_divisor)));
  SP_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      Floats result = sums[p][v];
      if (K == Kind::kConvolve) result = Clip(result, low, high);
      if (K == Kind::kAverage) result = hn::Div(result, taps);
      at.Store(result, run.out + (pixel + p) * run.channels + v * kLanes);
    }
  }
}

// Where the pixels or the channels do not fill the last block, it overlaps the one before it.
template <Kind K, int Pixels, int Vectors, bool Long = false>
HWY_NOINLINE void Blocks(const WindowRun& given) {
  const WindowRun run = given;  // A copy, which no store can change.
  constexpr int64_t kChannels = Vectors * kLanes;
  for (int64_t pixel = 0; pixel < run.pixels; pixel += Pixels) {
    for (int64_t channel = 0; channel < run.channels; channel += kChannels) {
      Block<K, Pixels, Vectors, Long>(run, std::min(pixel, run.pixels - Pixels),
                                      {std::min(channel, run.channels - kChannels)});
    }
  }
}

template <Kind K, bool Long>
void PixelByPixel(const WindowRun& run) {
  if (run.channels >= 4 * kLanes) return Blocks<K, 1, 4, Long>(run);
  if (run.channels >= kLanes) return Blocks<K, 1, 1, Long>(run);
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel)
    Block<K, 1, 1, Long>(run, pixel, Place::Last(run.channels));
}

template <Kind K>
void Run(const WindowRun& run) {
  constexpr bool kSums = K != Kind::kMaximum;
  if (K == Kind::kMaximum && run.rows * run.columns == 0) {
    std::fill_n(run.out, run.pixels * run.channels, std::numeric_limits<float>::lowest());
  } else if (kSums && run.rows * run.columns > kStretch) {
    PixelByPixel<K, kSums>(run);
  } else if (run.channels >= kLanes && run.pixels >= 4) {
    run.channels >= 2 * kLanes ? Blocks<K, 4, 2>(run) : Blocks<K, 4, 1>(run);
  } else {
    PixelByPixel<K, false>(run);
  }
  if (run.activation.curve != nullptr)
    run.activation.curve(run.out, run.out, run.pixels * run.channels);
}

SimdWindows WindowsForTarget() {
  return {Run<Kind::kConvolve>, Run<Kind::kMaximum>, Run<Kind::kAverage>};
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(WindowsForTarget);

SimdWindows SelectSimdWindows() { return HWY_DYNAMIC_DISPATCH(WindowsForTarget)(); }

}  // namespace shapeproof
#endif
