#include "ops/shapes/exact_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace shapeproof {
namespace {

// With numerators and denominators under this many bits, no f32 overflows or is subnormal.
constexpr int kMaxBits = 120;

Wide PowerOfTwo(int exponent) { return Wide{1} << exponent; }

int BitLength(Wide value) {
  int bits = 0;
  for (; value > 0; value >>= 1) ++bits;
  return bits;
}

bool IsTooLarge(const Expr& value) {
  return value.overflowed() || !value.range().Within({-PowerOfTwo(kMaxBits), PowerOfTwo(kMaxBits)});
}

ExactFloat Lost(int precision) { return {Expr::Overflow(), 1, precision}; }

// In lowest terms where that is plain to see, so that the numerator stays small.
ExactFloat Fraction(const Expr& numerator, const Expr& denominator, int precision) {
  if (IsTooLarge(numerator) || IsTooLarge(denominator)) return Lost(precision);
  const Wide below = *denominator.constant();
  Wide common = Gcd(below, numerator.constant().value_or(1));
  if (numerator.kind() == ExprKind::kSum) {
    common = Gcd(below, numerator.node()->constant);
    for (const Wide coefficient : numerator.node()->coefficients) common = Gcd(common, coefficient);
  }
  return {numerator / common, below / common, precision};
}

// For n >= 0. Ties go to the even neighbour.
Expr RoundMagnitude(const Expr& n, int precision) {
  const int fewest = std::max(BitLength(n.range().low), precision);
  const auto rounded = [&](int bits) {
    const Wide unit = PowerOfTwo(bits - precision);
    return unit == 1 ? n : (n + unit / 2 - 1 + n / unit % 2) / unit * unit;
  };
  // A power of two needs no rounding, so it counts among the shorter numbers.
  int bits = std::max(BitLength(n.range().high - 1), fewest);
  Expr result = rounded(bits);
  while (--bits >= fewest) result = Select(n <= PowerOfTwo(bits), rounded(bits), result);
  return result;
}

ExactFloat SettledMagnitude(const Expr& n, Wide denominator, int precision) {
  if ((denominator & (denominator - 1)) == 0) {
    return Fraction(RoundMagnitude(n, precision), denominator, precision);
  }
  // Even the least quotient gets two bits more than are kept, and one more bit says whether
  // anything was left over. That is all that rounding looks at.
  const int least_bits = BitLength(std::max<Wide>(n.range().low, 1));
  const int shift = std::max(precision + 2 + BitLength(denominator) - least_bits, 0);
  if (shift >= kMaxBits) return Lost(precision);
  const Expr scaled = n * PowerOfTwo(shift);
  const Expr quotient = scaled / denominator + CeilDiv(scaled, denominator);
  if (IsTooLarge(quotient)) return Lost(precision);
  return Fraction(RoundMagnitude(quotient, precision), PowerOfTwo(shift + 1), precision);
}

}  // namespace

std::optional<ExactFloat> ExactFloat::Of(double value, int precision) {
  if (!std::isfinite(value)) return std::nullopt;
  int shift = 0;
  for (; value != std::floor(value); ++shift) value *= 2;
  if (shift >= kMaxBits || std::fabs(value) >= std::ldexp(1.0, kMaxBits)) return std::nullopt;
  return ExactFloat{static_cast<Wide>(value), PowerOfTwo(shift), precision};
}

int PrecisionOf(DType dtype) {
  if (dtype == DType::kF32) return std::numeric_limits<float>::digits;
  return dtype == DType::kF64 ? std::numeric_limits<double>::digits : 0;
}

std::optional<std::vector<double>> StoredFloats(const TensorInfo& tensor) {
  if (tensor.stored == nullptr || PrecisionOf(tensor.dtype) == 0 ||
      ElementCount(tensor.stored->shape) > kMaxTrackedElements) {
    return std::nullopt;
  }
  const absl::StatusOr<Tensor> loaded = tensor.stored->load();
  if (!loaded.ok()) return std::nullopt;
  if (loaded->dtype == DType::kF32) {
    return std::vector<double>(loaded->as<float>(), loaded->as<float>() + loaded->size());
  }
  return std::vector<double>(loaded->as<double>(), loaded->as<double>() + loaded->size());
}

std::optional<std::vector<ExactFloat>> FloatsOf(const TensorInfo& tensor) {
  if (tensor.contents.floats) return *tensor.contents.floats;
  const std::optional<std::vector<double>> values = StoredFloats(tensor);
  if (!values) return std::nullopt;
  std::vector<ExactFloat> floats;
  for (const double value : *values) {
    const std::optional<ExactFloat> exact = ExactFloat::Of(value, PrecisionOf(tensor.dtype));
    if (!exact) return std::nullopt;
    floats.push_back(*exact);
  }
  return floats;
}

ExactFloat Settled(const ExactFloat& x) {
  const Expr& n = x.numerator;
  if (IsTooLarge(n)) return Lost(x.precision);
  const bool exact = (x.denominator & (x.denominator - 1)) == 0 &&
                     n.range().Within({-PowerOfTwo(x.precision), PowerOfTwo(x.precision)});
  if (exact) return x;
  ExactFloat result = SettledMagnitude(Select(n < 0, -n, n), x.denominator, x.precision);
  result.numerator = Select(n < 0, -result.numerator, result.numerator);
  return result;
}

ExactFloat operator+(const ExactFloat& a, const ExactFloat& b) {
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  const Wide common = std::max(x.denominator, y.denominator);  // Both are powers of two.
  return Fraction(x.numerator * (common / x.denominator) + y.numerator * (common / y.denominator),
                  common, a.precision);
}

ExactFloat operator-(const ExactFloat& x) { return {-x.numerator, x.denominator, x.precision}; }

ExactFloat operator*(const ExactFloat& a, const ExactFloat& b) {
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  return Fraction(x.numerator * y.numerator, Expr(x.denominator) * y.denominator, a.precision);
}

ExactFloat operator/(const ExactFloat& a, const ExactFloat& b) {
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  const Wide divisor = y.numerator.constant().value_or(0);
  if (divisor == 0) return Lost(a.precision);
  return Fraction(x.numerator * (divisor < 0 ? -y.denominator : y.denominator),
                  Expr(x.denominator) * Magnitude(divisor), a.precision);
}

// A fraction that is not whole is at least 1 / denominator from an integer. With a numerator under
// 2^precision, rounding moves it by less than that.
Expr Floor(const ExactFloat& x) {
  const Wide limit = PowerOfTwo(x.precision);
  const Cond harmless = x.numerator > -limit && x.numerator < limit;
  if (harmless.IsTrue()) return x.numerator / x.denominator;
  const ExactFloat settled = Settled(x);
  const Expr exact = settled.numerator / settled.denominator;
  return x.denominator == 1 ? exact : Select(harmless, x.numerator / x.denominator, exact);
}

Expr Ceil(const ExactFloat& x) { return -Floor(-x); }

Expr Truncated(const ExactFloat& x) {
  const Cond negative = x.numerator < 0;
  return negative.IsFalse() ? Floor(x) : Select(negative, Ceil(x), Floor(x));
}

}  // namespace shapeproof
