// A float that follows from one integer by steps with constants, such as (h / 14 + 0.1) / 37. Each
// rounding multiplies the size of a formula, while these steps can be taken on plain numbers.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "solver/expr.h"

namespace shapeproof {

// Significant bits.
inline constexpr int kBF16Precision = 8;
inline constexpr int kF16Precision = 11;
inline constexpr int kF32Precision = 24;
inline constexpr int kF64Precision = 53;

// To the nearest float, with ties to even. Subnormals have fewer bits, and nothing overflows.
double RoundedTo(double value, int precision);

// No step reorders two numbers, unless it reverses them all.
class FloatSteps {
 public:
  enum class Op : uint8_t { kAdd, kMultiply, kDivide };
  struct Step {
    Op op;
    double operand;
    int precision;
  };
  // The floor of the float is slope * source + offset wherever the source is at most `last`.
  struct Line {
    Wide slope;
    Wide offset;
    Wide last;
  };

  // Both give null where the numbers grow too large, or the steps too many.
  static std::shared_ptr<const FloatSteps> From(const Expr& source, int precision);
  std::shared_ptr<const FloatSteps> Then(const Step& step) const;

  const Expr& source() const { return source_; }
  double At(Wide source) const;
  // The sources at which the float passes a test, which must change only once as floats rise.
  Cond Where(const std::function<bool(double)>& test) const;
  // Empty unless several roundings leave a floor that rises by a whole number at each step.
  std::optional<Line> FloorLine() const;
  // Bounds on floor(At(n)) - slope * n, for each n in first..last.
  Interval FloorOffsets(Wide first, Wide last, Wide slope) const;

 private:
  Expr source_;
  std::vector<Step> steps_;
};

}  // namespace shapeproof
