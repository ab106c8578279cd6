#pragma once

#include "engine/backends/cpu/operators/quantized.h"
#include "engine/backends/cpu/operators/simd_byte_sums.h"

namespace shapeproof {

// Holds one task's sums of a panel of 8-bit weights, and makes results of them.
class PanelWriter {
 public:
  // Whole tiles, and whole vectors of results.
  static constexpr int64_t kRowUnit = 16, kMaxRows = 6 * kRowUnit;

  // The strides say how far apart the output's rows lie, and its columns. One of them is 1.
  PanelWriter(const CpuCall& c, const SumsOutput& output, int64_t row_stride, int64_t column_stride)
      : cpu_(c.cpu), output_(output), row_stride_(row_stride), column_stride_(column_stride) {}

  int32_t* sums() { return sums_; }
  // `start` is the place in the output of the first row, in column 0.
  void Write(const PanelSums& panel, const ColumnTerms& terms, int64_t start);

 private:
  static constexpr int64_t kSize = kMaxRows * kMaxBytePanelWidth;

  alignas(64) int32_t sums_[kSize];
  alignas(64) float results_[kSize], turned_[kSize];
  const CpuContext& cpu_;
  const SimdByteScales& scales_ = SelectSimdByteScales();
  const SumsOutput& output_;
  const int64_t row_stride_, column_stride_;
  int64_t cleared_ = 0;  // Of the results, in both orders.
};

}  // namespace shapeproof
