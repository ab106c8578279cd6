#pragma once

#include <cstdint>

#include "engine/backends/cpu/activation.h"
#include "engine/backends/fused_steps.h"

namespace shapeproof {

// `size` floats in a row, or if `repeats` one float that stands for them all.
struct RowOperand {
  const float* data;
  bool repeats;
};

struct NormOptions {
  float epsilon;
  bool centers;
  const float* gain = nullptr;  // A row each, or null.
  const float* shift = nullptr;
};

struct Moments {
  float mean, inverse_deviation;
};

using BinaryRow = void (*)(RowOperand a, RowOperand b, float* out, int64_t size);

// Vector kernels on one contiguous, non-empty row of floats. The output may be one of the inputs.
struct SimdRows {
  UnaryRow (*find_curve)(fused::Curve curve);
  BinaryRow (*find_binary)(fused::Opcode op);
  UnaryRow softmax, log_softmax;
  double (*sum)(const float* in, int64_t size);
  // A NaN wins in both.
  float (*largest)(const float* in, int64_t size);
  float (*smallest)(const float* in, int64_t size);
  // Writes (in - mean) * inverse_deviation * gain + shift. The mean is 0 unless it centers.
  Moments (*normalize)(const float* in, const NormOptions& options, float* out, int64_t size);
};

// For the best instruction set that this CPU has.
SimdRows SelectSimdRows();

}  // namespace shapeproof
