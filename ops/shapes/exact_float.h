// Float arithmetic on symbolic sizes, rounding for rounding as IEEE 754 does it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ops/shapes/float_steps.h"
#include "ops/types/tensor_info.h"

namespace shapeproof {

// The float with `precision` significant bits that is nearest to numerator / denominator. It is
// never NaN. What is too large or too small to track has an overflowed numerator.
struct ExactFloat {
  // Empty for a value that is not finite, or too extreme to track.
  static std::optional<ExactFloat> Of(double value, int precision);
  // The float that is nearest to an integer.
  static ExactFloat OfInteger(const Expr& value, int precision);
  // It may be anything, NaN included.
  static ExactFloat Unknown(int precision) { return {Expr::Overflow(), 1, precision}; }

  bool is_known() const { return !numerator.overflowed() || steps != nullptr; }

  Expr numerator;
  Wide denominator = 1;  // Positive.
  int precision = 0;
  bool settled = false;  // The fraction is known to be a float already.
  // 1 or -1 where an f16 has overflowed. The other fields say nothing there.
  Expr infinite = 0;
  // The same value again, if it has this form. It outlasts a fraction that grows too large.
  std::shared_ptr<const FloatSteps> steps = nullptr;
  // The value if every f16 and bf16 on its way had been an f32, where that is another.
  std::shared_ptr<const ExactFloat> in_f32 = nullptr;
  // Whether arithmetic on halves made it. Only then do runtimes keep it in f32.
  bool computes_halves = false;
};

using ExactFloats = std::vector<ExactFloat>;

// The significant bits of f16, bf16, f32 and f64, and 0 for the dtypes that are not tracked.
int PrecisionOf(DType dtype);
inline bool IsHalf(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }
// For a dtype that is tracked.
double FloatAt(const Tensor& tensor, int64_t position);

// The elements of a small float tensor, if all are known and finite.
std::optional<ExactFloats> FloatsOf(const TensorInfo& tensor);
// The same if any is known. The others are Unknown.
std::optional<ExactFloats> SomeFloatsOf(const TensorInfo& tensor);
// A 1-D f32 tensor that holds them.
TensorInfo TensorOfFloats(const std::vector<float>& values);
// The elements of a small float constant.
std::optional<std::vector<double>> StoredFloats(const TensorInfo& tensor);

// The same value, with a numerator and denominator that need no more rounding.
ExactFloat Settled(const ExactFloat& x);
// Empty unless it is a finite constant.
std::optional<double> NumberOf(const ExactFloat& x);

// These take operands of one precision, and leave `in_f32` to their caller.
ExactFloat operator+(const ExactFloat& a, const ExactFloat& b);
ExactFloat operator-(const ExactFloat& x);
ExactFloat operator*(const ExactFloat& a, const ExactFloat& b);
// Tracked only for a constant divisor other than 0.
ExactFloat operator/(const ExactFloat& a, const ExactFloat& b);
ExactFloat Larger(const ExactFloat& a, const ExactFloat& b);
ExactFloat Select(const Cond& condition, const ExactFloat& then, const ExactFloat& otherwise);
// Each is an overflow unless both are known.
Cond IsLess(const ExactFloat& a, const ExactFloat& b);
Cond IsEqual(const ExactFloat& a, const ExactFloat& b);

ExactFloat WithPrecision(const ExactFloat& x, int precision);

// These say nothing where x is infinite. For the first, ties go to the even integer.
Expr Nearest(const ExactFloat& x);
Expr Floor(const ExactFloat& x);
Expr Ceil(const ExactFloat& x);
Expr Truncated(const ExactFloat& x);
// Both are Floor, unless that is too long a formula for the solver, and the steps can bound it.
Bounds FloorBounds(const ExactFloat& x);
Bounds TruncatedBounds(const ExactFloat& x);

}  // namespace shapeproof
