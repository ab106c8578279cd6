#pragma once

// What the kernels of quantised operators share.

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/cpu/operators/simd_byte_scales.h"
#include "engine/backends/portable/window.h"

namespace shapeproof {

// The bits to flip to make its bytes unsigned.
inline uint8_t FlipOf(const DeviceTensor& tensor) { return tensor.dtype == DType::kI8 ? 128 : 0; }

// For a tensor that has one element, has one for each column, or is left out.
template <typename T>
ByColumn<T> ColumnsOf(const DeviceTensor& tensor) {
  const int64_t count = IsGiven(tensor) ? ElementCount(tensor.shape) : 0;
  return {count > 0 ? Elements<T>(tensor) : nullptr, count > 1 ? 1 : 0};
}

inline int64_t RowsOfAllMatrices(const DeviceTensor& a) {
  return DimProduct(a.shape, 0, a.shape.size() - 1);
}

// An operand with its zero point and scale, which may be left out, and are one for all or one each.
struct Quantised {
  // By the scale and the zero point at this position.
  ByteScale Code(int64_t at = 0) const {
    return {static_cast<float>(Reals(scales).Or(at, 1)),
            (IsGiven(zeros) ? Elements<uint8_t>(zeros)[at] : 0) ^ FlipOf(values), FlipOf(values)};
  }
  // For weights with scales of f32, which multiply an operand of this scale.
  ColumnTerms Terms(float scale) const {
    return {.zeros = ColumnsOf<uint8_t>(zeros), .scales = ColumnsOf<float>(scales), .scale = scale};
  }

  const DeviceTensor &values, &zeros, &scales;
};

// The scale and the zero point that DynamicQuantizeLinear gives these elements.
ByteScale DynamicScale(const CpuCall& c, const float* x, int64_t size);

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
