#pragma once

#include <array>
#include <cstdint>

namespace shapeproof {

struct StridedMatrix {
  const float* data;
  int64_t rows, columns;
  int64_t row_stride, column_stride = 1;
};

// What a bool mask makes of a score, for false and for true: a constant, plus the score if kept.
struct MaskChoice {
  std::array<float, 2> constants;
  std::array<bool, 2> keeps;
};

// Vector kernels that use each element of a non-empty matrix once.
struct SimdMatrices {
  // Keeps every bit, so it serves any elements of four bytes.
  void (*copy)(const StridedMatrix& in, float* out, int64_t out_stride);
  // out = the sum of weights[r] * row r, for contiguous rows.
  void (*mix_rows)(const StridedMatrix& matrix, const float* weights, float* out);
  // For one row. The step of the mask is 1 or 0.
  void (*choose)(const uint8_t* mask, int64_t step, const MaskChoice& choice, float* scores,
                 int64_t size);
};

// For the best instruction set that this CPU has.
SimdMatrices SelectSimdMatrices();

}  // namespace shapeproof
