#pragma once

#include <cstdint>

#include "engine/device/reduce.h"
#include "engine/device/scalar.h"
#include "engine/device/unary.h"

namespace shapeproof {

// `size` floats in a row, or if `repeats` one float that stands for them all.
struct RowOperand {
  const float* data;
  bool repeats;
};

struct Moments {
  float mean, inverse_deviation;
};

using UnaryRow = void (*)(const float* in, float* out, int64_t size);
using BinaryRow = void (*)(RowOperand a, RowOperand b, float* out, int64_t size);

// Vector kernels on one contiguous, non-empty row of floats.
struct SimdRows {
  // Both give null for an operator that has no vector form.
  UnaryRow (*find_unary)(UnaryOp op);
  BinaryRow (*find_binary)(BinaryOp op);
  UnaryRow square, cube, softmax, log_softmax;
  float (*reduce)(ReduceOp op, const float* in, int64_t size);
  // Writes (in - mean) * inverse_deviation.
  Moments (*standardize)(const float* in, float epsilon, float* out, int64_t size);
};

// For the best instruction set that this CPU has.
SimdRows SelectSimdRows();

}  // namespace shapeproof
