// Float arithmetic on symbolic sizes, rounding for rounding as IEEE 754 does it.
#pragma once

#include <optional>
#include <vector>

#include "ops/types/tensor_info.h"

namespace shapeproof {

// The float with `precision` significant bits that is nearest to numerator / denominator. It is
// never NaN or infinite. What is too large or too small to track has an overflowed numerator.
struct ExactFloat {
  // Empty for a value that is not finite, or too extreme to track.
  static std::optional<ExactFloat> Of(double value, int precision);
  // For an integer that such a float can hold.
  static ExactFloat Whole(const Expr& value, int precision) { return {value, 1, precision, true}; }

  Expr numerator;
  Wide denominator = 1;  // Positive.
  int precision = 0;
  bool settled = false;  // The fraction is known to be a float already.
};

// The significant bits of f32 and f64, and 0 for the dtypes that are not tracked.
int PrecisionOf(DType dtype);

// The elements of a small f32 or f64 tensor, if they are known.
std::optional<std::vector<ExactFloat>> FloatsOf(const TensorInfo& tensor);
// A 1-D f32 tensor that holds them.
TensorInfo TensorOfFloats(const std::vector<float>& values);
// The elements of a small f32 or f64 constant.
std::optional<std::vector<double>> StoredFloats(const TensorInfo& tensor);

// The same value, with a numerator and denominator that need no more rounding.
ExactFloat Settled(const ExactFloat& x);

// These take operands of one precision.
ExactFloat operator+(const ExactFloat& a, const ExactFloat& b);
ExactFloat operator-(const ExactFloat& x);
ExactFloat operator*(const ExactFloat& a, const ExactFloat& b);
// Tracked only for a constant divisor other than 0.
ExactFloat operator/(const ExactFloat& a, const ExactFloat& b);
ExactFloat Larger(const ExactFloat& a, const ExactFloat& b);

ExactFloat WithPrecision(const ExactFloat& x, int precision);

// Ties go to the even integer.
Expr Nearest(const ExactFloat& x);
Expr Floor(const ExactFloat& x);
Expr Ceil(const ExactFloat& x);
Expr Truncated(const ExactFloat& x);

}  // namespace shapeproof
