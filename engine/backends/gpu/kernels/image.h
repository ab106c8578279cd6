// Windows over images whose channels come last, and resizing.
#pragma once

#include <cmath>
#include <limits>

#include "engine/backends/gpu/kernels/chain.h"
#include "engine/backends/portable/long_sums.h"
#include "engine/backends/portable/resizing.h"

namespace shapeproof::gpu {

struct Slide {
  enum class Kind : uint8_t { kMaximum, kAverage, kFilter };

  struct Axis {
    Divisor out;
    int in, taps, stride, dilation, pad;
  };

  Kind kind;
  Axis y, x;
  int channels;
  Divisor packs;  // In a pixel.
  Floats in, out;
  // The rest is for kFilter, which has one filter for each channel. They lie by tap.
  Floats weights = {}, bias = {};
  float low = -INFINITY, high = INFINITY;
};

// An item is N channels of one pixel of the output.
template <int N>
struct SlideWindows : Items, Slide {
  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    using enum fused::Opcode;
    const int item = ItemOf(thread);
    if (item < 0) return;
    int image = item;
    const int channel = packs.TakeRemainder(image) * N;
    const int left = x.out.TakeRemainder(image) * x.stride - x.pad;
    const int top = y.out.TakeRemainder(image) * y.stride - y.pad;
    Pack<float, N> total =
        bias ? bias.Load<N>(channel) : Repeated<N>(kind == Kind::kMaximum ? -INFINITY : 0);
    // The stretches before the one in `total`. There are too few of them to need f64.
    Pack<float, N> earlier = Repeated<N>(0);
    int taps = 0;
    for (int ky = 0; ky < y.taps; ++ky) {
      const int row = top + ky * y.dilation;
      for (int kx = 0; kx < x.taps && row >= 0 && row < y.in; ++kx) {
        const int column = left + kx * x.dilation;
        if (column < 0 || column >= x.in) continue;
        Pack<float, N> pixel =
            in.Load<N>(((image * y.in + row) * x.in + column) * channels + channel);
        if (kind == Kind::kFilter) {
          pixel = Combined(kMul, pixel, weights.Load<N>((ky * x.taps + kx) * channels + channel));
        }
        total =
            kind == Kind::kMaximum ? Combined(kMax, total, pixel) : Combined(kAdd, total, pixel);
        if (++taps % kStretch != 0 || kind == Kind::kMaximum) continue;
        earlier = Combined(kAdd, earlier, total);
        total = Repeated<N>(0);
      }
    }
    if (taps >= kStretch) total = Combined(kAdd, earlier, total);
    if (kind == Kind::kFilter) {
      total = Combined(kMin, Combined(kMax, total, Repeated<N>(low)), Repeated<N>(high));
    } else if (kind == Kind::kAverage) {
      // A window that lies in the padding averages to 0, but the mean of an empty image is NaN.
      const int divisor = y.taps > 0 && x.taps > 0 ? MaxOrNan(taps, 1) : 0;
      total = Combined(kDiv, total, Repeated<N>(static_cast<float>(divisor)));
    } else if (taps == 0) {
      total = Repeated<N>(std::numeric_limits<float>::lowest());
    }
    out.Store(item * N, total);
  }
};

// Resizes one axis. An item is one output.
struct ResizeAxis : Items {
  Resizing resizing;
  ResizedAxis axis;
  Divisor inner, length;
  Floats in, out;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int item = ItemOf(thread);
    if (item < 0) return;
    int outer = item;
    const int column = inner.TakeRemainder(outer), place = length.TakeRemainder(outer);
    const auto read = [&](int64_t at) {
      return in[static_cast<int>(outer * axis.in + at) * inner.value + column];
    };
    if (resizing.mode == Resizing::kNearest) {
      return out.Set(item, read(resizing.Nearest(axis, place)));
    }
    const auto at = resizing.Coordinate<double>(axis, place);
    LongSum sum, weights;
    for (int64_t k = 0, taps = resizing.TapCount(axis); k < taps; ++k) {
      const Resizing::Tap tap = resizing.TapAt(axis, at, k);
      sum.Add(static_cast<float>(tap.weight) * read(tap.place));
      weights.Add(static_cast<float>(tap.weight));
    }
    const float total = weights.total();
    out.Set(item, total != 0 ? sum.total() / total : sum.total());
  }
};

using ImageKernels = KernelList<SlideWindows<1>, SlideWindows<4>, SlideWindows<8>, ResizeAxis>;

}  // namespace shapeproof::gpu
