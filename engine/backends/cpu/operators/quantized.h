#pragma once

// What the kernels of quantised operators share.

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/portable/window.h"

namespace shapeproof {

// An operand with its zero point and scale, which may be left out, and are one for all or one each.
struct Quantised {
  const DeviceTensor &values, &zeros, &scales;
  int64_t span = 1;  // How many positions in a row share one.

  float Scale(int64_t i) const { return static_cast<float>(Pick(scales, i, 1)); }
  int32_t Zero(int64_t i) const { return static_cast<int32_t>(Pick(zeros, i, 0)); }
  // What to subtract from an element to make it a signed byte.
  int32_t Shift() const { return values.dtype == DType::kU8 ? 128 : 0; }

  double Pick(const DeviceTensor& tensor, int64_t i, double otherwise) const {
    return IsGiven(tensor) ? Reals(tensor)[i / span % ElementCount(tensor.shape)] : otherwise;
  }
};

// The scale and the zero point that DynamicQuantizeLinear gives these elements.
ByteRange ByteRangeOf(const float* x, int64_t size);

// The window of a node whose channels may come last.
absl::StatusOr<Window> WindowOf(const KernelCall& call, bool channels_last);

// How far apart an image's channels lie, and its points.
struct ImageSteps {
  static ImageSteps Of(int64_t channels, const Point& sizes, bool channels_last) {
    return channels_last ? ImageSteps{channels * Volume(sizes), 1, channels}
                         : ImageSteps{channels * Volume(sizes), Volume(sizes), 1};
  }

  int64_t Start(int64_t item, int64_t first) const { return item * image + first * channel; }

  int64_t image, channel, point;
};

}  // namespace shapeproof
