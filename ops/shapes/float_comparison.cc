#include "ops/shapes/float_comparison.h"

#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

// It has the sign of b - a.
Expr FloatGap(const ExactFloat& a, const ExactFloat& b) {
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  const Wide common = std::max(x.denominator, y.denominator);  // Both are powers of two.
  return y.numerator * (common / y.denominator) - x.numerator * (common / x.denominator);
}

// Whether the integers `n` and `n + 1` are both floats, so that nothing else rounds between them.
Cond HasExactSuccessor(const Expr& n, int precision) {
  const Wide most = Wide{1} << precision;
  return n >= -most && n < most;
}

// Rounding keeps the order of integers, and only large ones become equal. Saying so keeps the
// rounding out of most conditions, and shows a bound in the others.
Cond IsFloatBelow(const ExactFloat& a, const ExactFloat& b) {
  if (a.denominator != 1 || b.denominator != 1) return FloatGap(a, b) > 0;
  const Cond apart = HasExactSuccessor(a.numerator, a.precision) ||
                     HasExactSuccessor(b.numerator - 1, b.precision);
  return a.numerator < b.numerator && (apart.IsTrue() ? apart : apart || FloatGap(a, b) > 0);
}

Cond AreFloatsEqual(const ExactFloat& a, const ExactFloat& b) {
  if (a.denominator != 1 || b.denominator != 1) return FloatGap(a, b) == 0;
  const auto is_alone = [](const ExactFloat& x) {
    return HasExactSuccessor(x.numerator, x.precision) &&
           HasExactSuccessor(x.numerator - 1, x.precision);
  };
  const Cond apart = is_alone(a) || is_alone(b);
  return a.numerator == b.numerator || (apart.IsTrue() ? !apart : !apart && FloatGap(a, b) == 0);
}

}  // namespace

std::optional<Contents> ComparedFloats(const std::string& op, const Tensors& inputs) {
  const bool less = op.starts_with("Less");
  if (!less && !op.starts_with("Greater") && op != "Equal") return std::nullopt;
  const Exprs shape = Broadcast(*inputs[0]->shape, *inputs[1]->shape);
  const auto left = Expanded(*inputs[0], shape).floats;
  const auto right = Expanded(*inputs[1], shape).floats;
  if (!left || !right) return std::nullopt;
  Exprs elements;
  for (size_t i = 0; i < left->size(); ++i) {
    const ExactFloat& lower = (less ? *left : *right)[i];
    const ExactFloat& upper = (less ? *right : *left)[i];
    const Cond holds = op == "Equal"             ? AreFloatsEqual(lower, upper)
                       : op.ends_with("OrEqual") ? !IsFloatBelow(upper, lower)
                                                 : IsFloatBelow(lower, upper);
    if (elements.emplace_back(Select(holds, 1, 0)).overflowed()) return std::nullopt;
  }
  return Contents::Of(std::move(elements));
}

}  // namespace shapeproof
