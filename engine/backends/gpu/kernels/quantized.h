// Tensors of 8-bit integers.
#pragma once

#include "engine/backends/gpu/kernels/floats.h"
#include "engine/backends/gpu/kernels/walk.h"
#include "engine/backends/portable/rounding.h"

namespace shapeproof::gpu {

// A tensor of i8 or u8. One that is left out reads as zeros.
struct Bytes {
  SP_DEVICE int operator[](int i) const {
    if (data == nullptr) return 0;
    return is_signed ? static_cast<const int8_t*>(data)[i] : static_cast<const uint8_t*>(data)[i];
  }

  const void* data = nullptr;
  bool is_signed = false;
};

struct Dequantize : Items {
  Bytes in, zeros;
  Floats scales, out;
  Walk places;  // Of each element's scale and zero point.

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int item = ItemOf(thread);
    if (item < 0) return;
    const int place = places.At(item);
    out.Set(item, static_cast<float>(in[item] - zeros[place]) * scales[place]);
  }
};

// DynamicQuantizeLinear, once the least and the greatest element are known.
struct QuantizeToRange : Items {
  const float *in, *least, *greatest;
  uint8_t* out;
  float* scale_out;
  uint8_t* zero_out;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int item = ItemOf(thread);
    if (item < 0) return;
    const ByteRange range = ByteRange::Over(std::fmin(*least, 0.0F), std::fmax(*greatest, 0.0F));
    out[item] = Quantized<uint8_t>(in[item] / range.scale, range.zero);
    if (item > 0) return;
    *scale_out = range.scale;
    *zero_out = range.zero;
  }
};

// MatMulInteger of two matrices. An item is a few rows of one column.
struct MultiplyBytes : Items {
  static constexpr int kRowsEach = 4;

  Bytes a, b, a_zeros, b_zeros;
  int a_zero_stride, b_zero_stride;
  int rows, depth;
  Divisor columns;
  int32_t* out;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    int band = ItemOf(thread);
    if (band < 0) return;
    const int column = columns.TakeRemainder(band), top = band * kRowsEach;
    const int b_zero = b_zeros[column * b_zero_stride];
    uint32_t sums[kRowsEach] = {}, column_sum = 0;
    for (int k = 0; k < depth; ++k) {
      const int factor = b[k * columns.value + column] - b_zero;
      column_sum += factor;
      SP_UNROLL for (int r = 0; r < kRowsEach; ++r) {
        if (r < rows - top) sums[r] += a[(top + r) * depth + k] * factor;
      }
    }
    SP_UNROLL for (int r = 0; r < kRowsEach; ++r) {
      if (r >= rows - top) continue;
      out[(top + r) * columns.value + column] =
          static_cast<int32_t>(sums[r] - a_zeros[(top + r) * a_zero_stride] * column_sum);
    }
  }
};

using QuantizedKernels = KernelList<Dequantize, QuantizeToRange, MultiplyBytes>;

}  // namespace shapeproof::gpu
