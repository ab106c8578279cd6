#pragma once

// Vector kernels for products whose right matrix is stored column by column, as the weights of
// recurrent and quantised layers are. Nothing has to be packed. Each runs on the calling thread.

#include <cstdint>

namespace shapeproof {

// out[r * out_stride + c] is the dot product of row r of `a` and row c of `b`.
template <typename A, typename B, typename Sum>
struct RowDots {
  const A* a;
  const B* b;
  Sum* out;
  int64_t rows, columns, depth;
  int64_t b_stride, out_stride;  // The rows of `a` are `depth` apart.
};

// Columns are best shared out among threads in multiples of this.
inline constexpr int64_t kDotColumns = 12;

void Compute(const RowDots<float, float, float>& dots);
void Compute(const RowDots<double, double, double>& dots);

// Blocks of codes of 2, 4 or 8 bits, lowest bits first, each with a scale and a zero point.
struct CodeBlocks {
  const uint8_t* codes;
  const float* scales;
  const float* zeros;
  int64_t blocks, block_size;  // The size is a multiple of 16.
  int bits;
};

// Writes (code - zero) * scale.
void Dequantize(const CodeBlocks& in, float* out);

}  // namespace shapeproof
