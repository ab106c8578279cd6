#include "ops/shapes/exact_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace shapeproof {
namespace {

// With numerators and denominators under this many bits, no f32 overflows or is subnormal.
constexpr int kMaxBits = 120;

Wide PowerOfTwo(int exponent) { return Wide{1} << exponent; }

bool IsPowerOfTwo(Wide value) { return value > 0 && (value & (value - 1)) == 0; }

int BitLength(Wide value) {
  int bits = 0;
  for (; value > 0; value >>= 1) ++bits;
  return bits;
}

bool IsTooLarge(const Expr& value) {
  return value.overflowed() || !value.range().Within({-PowerOfTwo(kMaxBits), PowerOfTwo(kMaxBits)});
}

ExactFloat Lost(int precision) { return {Expr::Overflow(), 1, precision}; }

// The greatest divisor of `limit` that evidently divides `n`.
Wide CommonFactor(const Expr& n, Wide limit) {
  if (n.kind() != ExprKind::kSum) return Gcd(limit, n.constant().value_or(1));
  Wide common = Gcd(limit, n.node()->constant);
  for (const Wide coefficient : n.node()->coefficients) common = Gcd(common, coefficient);
  return common;
}

// In lowest terms, so that the numerator stays small.
ExactFloat Fraction(const Expr& numerator, const Expr& denominator, int precision) {
  if (IsTooLarge(numerator) || IsTooLarge(denominator)) return Lost(precision);
  const Wide below = *denominator.constant();
  const Wide common = CommonFactor(numerator, below);
  return {numerator / common, below / common, precision};
}

// For a unit that is a power of two. Ties go to the even quotient.
Expr NearestQuotient(const Expr& n, Wide unit) {
  return unit == 1 ? n : (n + unit / 2 - 1 + n / unit % 2) / unit;
}

// Multiplying by it changes no significant bit.
bool OnlyShifts(const ExactFloat& x) { return IsPowerOfTwo(x.numerator.constant().value_or(0)); }

// For n >= least >= 0.
Expr RoundMagnitude(const Expr& n, Wide least, int precision) {
  const int fewest = std::max(BitLength(std::max(n.range().low, least)), precision);
  const auto rounded = [&](int bits) {
    const Wide unit = PowerOfTwo(bits - precision);
    return NearestQuotient(n, unit) * unit;
  };
  // A power of two needs no rounding, so it counts among the shorter numbers.
  int bits = std::max(BitLength(n.range().high - 1), fewest);
  Expr result = rounded(bits);
  while (--bits >= fewest) result = Select(n <= PowerOfTwo(bits), rounded(bits), result);
  return result;
}

// Whether rounding made `n`. Noticing it keeps a size that is scaled many times from growing.
bool IsRounded(const Expr& n, int precision) {
  if (n.kind() != ExprKind::kSelect) return false;
  return std::any_of(n.args().begin() + 1, n.args().end(), [&](const Expr& before) {
    return before.range().low >= 0 && !IsTooLarge(before) &&
           RoundMagnitude(before, 0, precision).Is(n);
  });
}

// For n >= least >= 0.
ExactFloat SettledMagnitude(const Expr& n, Wide least, Wide denominator, int precision) {
  if (IsPowerOfTwo(denominator)) {
    // Factors of 2 are not significant bits.
    const Wide factor = CommonFactor(n, PowerOfTwo(kMaxBits));
    const Expr odd = n / factor;
    const Expr rounded =
        IsRounded(odd, precision) ? odd : RoundMagnitude(odd, least / factor, precision);
    return Fraction(rounded * factor, denominator, precision);
  }
  // Even the least quotient gets two bits more than are kept, and one more bit says whether
  // anything was left over. That is all that rounding looks at.
  const int least_bits = BitLength(std::max<Wide>({n.range().low, least, 1}));
  const int shift = std::max(precision + 2 + BitLength(denominator) - least_bits, 0);
  if (shift >= kMaxBits) return Lost(precision);
  const Expr scaled = n * PowerOfTwo(shift);
  const Expr quotient = scaled / denominator + CeilDiv(scaled, denominator);
  if (IsTooLarge(quotient)) return Lost(precision);
  return Fraction(RoundMagnitude(quotient, 0, precision), PowerOfTwo(shift + 1), precision);
}

// Right only where the numerator's size is at least `least`.
ExactFloat SettledAbove(const ExactFloat& x, Wide least) {
  const Expr& n = x.numerator;
  ExactFloat result = SettledMagnitude(Select(n < 0, -n, n), least, x.denominator, x.precision);
  result.numerator = Select(n < 0, -result.numerator, result.numerator);
  result.settled = true;
  return result;
}

std::optional<std::vector<ExactFloat>> AllExact(const std::vector<double>& values, int precision) {
  std::vector<ExactFloat> floats;
  for (const double value : values) {
    const std::optional<ExactFloat> exact = ExactFloat::Of(value, precision);
    if (!exact) return std::nullopt;
    floats.push_back(*exact);
  }
  return floats;
}

}  // namespace

std::optional<ExactFloat> ExactFloat::Of(double value, int precision) {
  if (!std::isfinite(value)) return std::nullopt;
  int shift = 0;
  for (; value != std::floor(value); ++shift) value *= 2;
  if (shift >= kMaxBits || std::fabs(value) >= std::ldexp(1.0, kMaxBits)) return std::nullopt;
  return ExactFloat{static_cast<Wide>(value), PowerOfTwo(shift), precision, true};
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
  return AllExact(*values, PrecisionOf(tensor.dtype));
}

TensorInfo TensorOfFloats(const std::vector<float>& values) {
  TensorInfo tensor = {DType::kF32, Exprs{values.size()}};
  if (auto floats = AllExact({values.begin(), values.end()}, PrecisionOf(DType::kF32))) {
    tensor.contents.floats = std::make_shared<std::vector<ExactFloat>>(*std::move(floats));
  }
  return tensor;
}

ExactFloat Settled(const ExactFloat& x) {
  const Expr& n = x.numerator;
  if (IsTooLarge(n)) return Lost(x.precision);
  const Interval harmless = {-PowerOfTwo(x.precision), PowerOfTwo(x.precision)};
  if (x.settled || (IsPowerOfTwo(x.denominator) && n.range().Within(harmless))) {
    return {n, x.denominator, x.precision, true};
  }
  return SettledAbove(x, 0);
}

ExactFloat operator+(const ExactFloat& a, const ExactFloat& b) {
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  const Wide common = std::max(x.denominator, y.denominator);  // Both are powers of two.
  return Fraction(x.numerator * (common / x.denominator) + y.numerator * (common / y.denominator),
                  common, a.precision);
}

ExactFloat operator-(const ExactFloat& x) {
  return {-x.numerator, x.denominator, x.precision, x.settled};
}

ExactFloat operator*(const ExactFloat& a, const ExactFloat& b) {
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  ExactFloat product =
      Fraction(x.numerator * y.numerator, Expr(x.denominator) * y.denominator, a.precision);
  product.settled = OnlyShifts(x) || OnlyShifts(y);
  return product;
}

ExactFloat operator/(const ExactFloat& a, const ExactFloat& b) {
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  const Wide divisor = y.numerator.constant().value_or(0);
  if (divisor == 0) return Lost(a.precision);
  ExactFloat quotient = Fraction(x.numerator * (divisor < 0 ? -y.denominator : y.denominator),
                                 Expr(x.denominator) * Magnitude(divisor), a.precision);
  quotient.settled = OnlyShifts(y);
  return quotient;
}

ExactFloat Larger(const ExactFloat& a, const ExactFloat& b) {
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  const Wide common = std::max(x.denominator, y.denominator);
  return {Max(x.numerator * (common / x.denominator), y.numerator * (common / y.denominator)),
          common, a.precision, true};
}

ExactFloat WithPrecision(const ExactFloat& x, int precision) {
  const ExactFloat settled = Settled(x);
  return {settled.numerator, settled.denominator, precision, precision >= x.precision};
}

Expr Nearest(const ExactFloat& x) {
  const ExactFloat settled = Settled(x);
  return NearestQuotient(settled.numerator, settled.denominator);
}

// While floats are closer together than integers, rounding changes the floor only of a value that
// is at most half a float's spacing below an integer. Adding that half does the same.
Expr Floor(const ExactFloat& x) {
  const Expr& n = x.numerator;
  if (x.settled) return n / x.denominator;
  if (IsTooLarge(n)) return Expr::Overflow();
  if (x.denominator == 1) return Settled(x).numerator;
  const Expr size = Select(n < 0, -n, n);
  Expr half = 0;
  for (int exponent = -1; exponent < x.precision - 1; ++exponent) {
    const Expr reached =
        exponent < 0 ? CeilDiv(x.denominator, 2) : Expr(x.denominator) * PowerOfTwo(exponent);
    half = Select(size >= reached, x.denominator >> (x.precision - exponent), half);
  }
  const Expr coarse_from = Expr(x.denominator) * PowerOfTwo(x.precision - 1);
  if (IsTooLarge(coarse_from)) return Expr::Overflow();
  const Expr fine = (n + half) / x.denominator;
  if ((size < coarse_from).IsTrue()) return fine;
  const ExactFloat coarse = SettledAbove(x, *coarse_from.constant());
  return Select(size < coarse_from, fine, coarse.numerator / coarse.denominator);
}

Expr Ceil(const ExactFloat& x) { return -Floor(-x); }

Expr Truncated(const ExactFloat& x) {
  const Cond negative = x.numerator < 0;
  return negative.IsFalse() ? Floor(x) : Select(negative, Ceil(x), Floor(x));
}

}  // namespace shapeproof
