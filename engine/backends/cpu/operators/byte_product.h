#pragma once

// The matrix product of 8-bit integers, for every operator that has one in it.
//
// The left operand becomes 16-bit rows without its zero point. The right one becomes columns of
// signed bytes, and its zero point is taken out of the sums afterwards. So no sum saturates.

#include "engine/backends/cpu/operators/quantized.h"
#include "engine/backends/cpu/operators/simd_dots.h"
#include "engine/backends/portable/matmul.h"

namespace shapeproof {

using IntegerDots = RowDots<int16_t, int8_t, int32_t>;

// A task is this many columns, and sums this many rows at a time.
inline constexpr int64_t kTaskColumns = 4 * kDotColumns, kTaskRows = 24;

// The left operand, in scratch memory.
struct LeftRows {
  // Room for `count` rows, to be filled by Quantize.
  static absl::StatusOr<LeftRows> Take(const CpuCall& c, int64_t count, int64_t depth);
  static absl::StatusOr<LeftRows> Of(const CpuCall& c, const Quantised& a, int64_t count,
                                     int64_t depth);
  // As DynamicQuantizeLinear does.
  void Quantize(const CpuCall& c, const float* a, int64_t count);

  int16_t* rows;
  int32_t* sums;  // Of each row.
  int64_t depth;
  float scale = 1;
};

// Turns `count` columns of a matrix, whose rows are `stride` apart, into rows of signed bytes.
void MakeColumns(const uint8_t* matrix, int shift, int64_t depth, int64_t stride, int64_t count,
                 int8_t* columns);
// All the columns of a constant, for CpuKernel::pack.
absl::StatusOr<std::shared_ptr<void>> PackColumns(const Tensor& matrix);

// y = (a * b + offsets) * scales + bias, as f32 or as bytes; or the bare sums, as i32.
struct ByteProduct {
  static ProductShape OfMatrices(int64_t rows, int64_t columns, int64_t depth) {
    return {Layout<2>::Of({}, {}), rows, columns, depth, {}, {}, {}};
  }

  ProductShape shape;  // Of its strides, only those of `c` are read, for the offsets.
  LeftRows a;
  Quantised b, y;
  // Those of b, if they are made already. The product then takes no scratch memory.
  const int8_t* columns = nullptr;
  int64_t first_column = 0;                        // Among b's scales and zero points.
  const DeviceTensor* more_scales = &NoOperand();  // Laid out as b's may be.
  const int32_t* offsets = nullptr;
  const float* bias = nullptr;  // By column, for f32 alone.
};

absl::Status Multiply(const CpuCall& c, const ByteProduct& product);

// Writes `count` elements of `y` from `first` on. Sum i is worth `factor(i)` of their steps.
template <typename Factor>
void WriteSums(const DeviceTensor& y, int32_t zero_point, int64_t first, const int32_t* sums,
               int64_t count, const Factor& factor) {
  const auto zero = static_cast<float>(zero_point);
  const auto write = [&]<typename T>(T* out) {
    for (int64_t i = 0; i < count; ++i) {
      const float real = static_cast<float>(sums[i]) * factor(i);
      if constexpr (std::is_same_v<T, float>) {
        out[i] = real;
      } else {
        out[i] = Quantized<T>(real, zero);
      }
    }
  };
  if (y.dtype == DType::kI8) return write(Elements<int8_t>(y) + first);
  if (y.dtype == DType::kU8) return write(Elements<uint8_t>(y) + first);
  if (y.dtype == DType::kF32) return write(Elements<float>(y) + first);
  std::copy_n(sums, count, Elements<int32_t>(y) + first);
}

}  // namespace shapeproof
