#include "ops/shapes/exact_float.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace shapeproof {
namespace {

// With numerators and denominators under this many bits, no f32 overflows or is subnormal.
constexpr int kMaxBits = 120;
// In nodes. One rounding seldom makes a longer formula, and the solver decides little of one.
constexpr int64_t kMaxPlainFormula = 200;
constexpr Wide kLargestF16 = 65504;
constexpr Wide kFirstInfiniteF16 = 65520;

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

bool IsPlain(const Expr& value) {
  return value.constant() || (!value.overflowed() && value.node()->tree_size <= kMaxPlainFormula);
}

// The greatest divisor of `limit` that evidently divides `n`.
Wide CommonFactor(const Expr& n, Wide limit) {
  if (n.kind() != ExprKind::kSum) return Gcd(limit, n.constant().value_or(1));
  Wide common = Gcd(limit, n.node()->constant);
  for (const Wide coefficient : n.node()->coefficients) common = Gcd(common, coefficient);
  return common;
}

// In lowest terms, so that the numerator stays small.
ExactFloat Fraction(const Expr& numerator, const Expr& denominator, int precision) {
  if (IsTooLarge(numerator) || IsTooLarge(denominator)) return ExactFloat::Unknown(precision);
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
  if (shift >= kMaxBits) return ExactFloat::Unknown(precision);
  const Expr scaled = n * PowerOfTwo(shift);
  const Expr quotient = scaled / denominator + CeilDiv(scaled, denominator);
  if (IsTooLarge(quotient)) return ExactFloat::Unknown(precision);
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

ExactFloats EachExact(const std::vector<double>& values, int precision) {
  ExactFloats floats;
  floats.reserve(values.size());
  for (const double value : values) {
    floats.push_back(ExactFloat::Of(value, precision).value_or(ExactFloat::Unknown(precision)));
  }
  return floats;
}

double F16Value(uint16_t bits) {
  const int exponent = (bits >> 10) & 31, fraction = bits & 1023;
  if (exponent == 31 && fraction != 0) return NAN;
  const double size = exponent == 31  ? HUGE_VAL
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

// The steps that give x, and then one more.
std::shared_ptr<const FloatSteps> StepsAfter(const ExactFloat& x, const FloatSteps::Step& step) {
  std::shared_ptr<const FloatSteps> before = x.steps;
  if (before == nullptr && x.denominator == 1 && !x.numerator.constant()) {
    before = FloatSteps::From(x.numerator, x.precision);
  }
  return before != nullptr ? before->Then(step) : nullptr;
}

// For an operation that commutes.
std::shared_ptr<const FloatSteps> StepsOfBoth(FloatSteps::Op op, const ExactFloat& a,
                                              const ExactFloat& b) {
  if (const std::optional<double> number = NumberOf(b)) {
    return StepsAfter(a, {op, *number, a.precision});
  }
  const std::optional<double> number = NumberOf(a);
  return number ? StepsAfter(b, {op, *number, a.precision}) : nullptr;
}

// The fraction rounds as if exponents had no limit, which is not so of an f16.
ExactFloat WithinF16(ExactFloat x) {
  const Wide unit = x.denominator;
  if (IsTooLarge(Expr(unit) * kFirstInfiniteF16)) x.numerator = Expr::Overflow();
  if (!x.is_known()) return ExactFloat::Unknown(x.precision);
  Expr& n = x.numerator;
  const auto overflows = [&](int sign) {
    if (!n.overflowed()) return n * sign >= unit * kFirstInfiniteF16;
    return x.steps->Where([sign](double value) { return value * sign > kLargestF16; });
  };
  x.infinite =
      Select(x.infinite != 0, x.infinite, Select(overflows(1), 1, Select(overflows(-1), -1, 0)));
  if (n.overflowed()) return x;
  n = Max(Min(n, unit * kLargestF16), -unit * kLargestF16);
  // Subnormals are the multiples of 2^-24 below 2^-14.
  const Wide tiny = (unit - 1) >> 14;
  const bool may_lose_bits = tiny > 0 && !(IsPowerOfTwo(unit) && unit <= PowerOfTwo(24)) &&
                             !n.Is(0) && !Intersect(n.range(), {-tiny, tiny}).IsEmpty();
  if (may_lose_bits) n = Expr::Overflow();
  return x;
}

// `infinite` is what the operands make of the result, and an overflow if that may be NaN.
ExactFloat Finished(ExactFloat x, const Expr& infinite, std::shared_ptr<const FloatSteps> steps) {
  if (infinite.overflowed()) return ExactFloat::Unknown(x.precision);
  x.infinite = infinite;
  x.steps = std::move(steps);
  return x.precision == kF16Precision ? WithinF16(std::move(x)) : x;
}

// An overflow if x may be 0, or of either sign.
Expr SignOf(const ExactFloat& x) {
  const ExactFloat zero = {0, 1, x.precision, true};
  if (IsLess(zero, x).IsTrue()) return 1;
  return IsLess(x, zero).IsTrue() ? -1 : Expr::Overflow();
}

Expr InfinityOfSum(const ExactFloat& a, const ExactFloat& b) {
  if (a.infinite.Is(0) || b.infinite.Is(0)) return a.infinite + b.infinite;
  if ((a.infinite.range() * b.infinite.range()).low < 0) return Expr::Overflow();
  return Select(a.infinite != 0, a.infinite, b.infinite);
}

Expr InfinityOfProduct(const ExactFloat& a, const ExactFloat& b) {
  const Expr from_a = a.infinite.Is(0) ? 0 : a.infinite * SignOf(b);
  const Expr from_b = b.infinite.Is(0) ? 0 : b.infinite * SignOf(a);
  if (from_a.overflowed() || from_b.overflowed()) return Expr::Overflow();
  return Select(from_a != 0, from_a, from_b);
}

// The settled numerators of two floats, over one denominator.
struct CommonTerms {
  CommonTerms(const ExactFloat& a, const ExactFloat& b) {
    const ExactFloat x = Settled(a);
    const ExactFloat y = Settled(b);
    denominator = std::max(x.denominator, y.denominator);  // Both are powers of two.
    first = x.numerator * (denominator / x.denominator);
    second = y.numerator * (denominator / y.denominator);
  }

  Expr first;
  Expr second;
  Wide denominator;
};

Cond IsBelowZero(const ExactFloat& x) {
  if (!x.numerator.overflowed() || !x.steps) return x.numerator < 0;
  return x.steps->Where([](double value) { return value < 0; });
}

// Whether the integers `n` and `n + 1` are both floats, so that nothing else rounds between them.
Cond HasExactSuccessor(const Expr& n, int precision) {
  const Wide most = Wide{1} << precision;
  return n >= -most && n < most;
}

// It has the sign of b - a.
Expr FloatGap(const ExactFloat& a, const ExactFloat& b) {
  const CommonTerms terms(a, b);
  return terms.second - terms.first;
}

bool AreRoundedIntegers(const ExactFloat& a, const ExactFloat& b) {
  return a.denominator == 1 && b.denominator == 1 && a.precision == b.precision &&
         !a.numerator.overflowed() && !b.numerator.overflowed();
}

Cond IsLessIfFinite(const ExactFloat& a, const ExactFloat& b) {
  if (const std::optional<double> limit = a.steps ? NumberOf(b) : std::nullopt) {
    return a.steps->Where([&](double value) { return value < *limit; });
  }
  if (const std::optional<double> limit = b.steps ? NumberOf(a) : std::nullopt) {
    return b.steps->Where([&](double value) { return *limit < value; });
  }
  if (!AreRoundedIntegers(a, b)) return FloatGap(a, b) > 0;
  // Rounding keeps the order of integers, and only large ones become equal. Saying so keeps the
  // rounding out of most conditions, and shows a bound in the others.
  const Cond apart = HasExactSuccessor(a.numerator, a.precision) ||
                     HasExactSuccessor(b.numerator - 1, b.precision);
  return a.numerator < b.numerator && (apart.IsTrue() ? apart : apart || FloatGap(a, b) > 0);
}

// While floats are closer together than integers, rounding changes the floor only of a value that
// is at most half a float's spacing below an integer. Adding that half does the same.
Expr FloorOfFraction(const ExactFloat& x) {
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

}  // namespace

std::optional<ExactFloat> ExactFloat::Of(double value, int precision) {
  if (!std::isfinite(value)) return std::nullopt;
  int shift = 0;
  for (; value != std::floor(value); ++shift) value *= 2;
  if (shift >= kMaxBits || std::fabs(value) >= std::ldexp(1.0, kMaxBits)) return std::nullopt;
  return ExactFloat{static_cast<Wide>(value), PowerOfTwo(shift), precision, true};
}

ExactFloat ExactFloat::OfInteger(const Expr& value, int precision) {
  return Finished({value, 1, precision}, 0, nullptr);
}

int PrecisionOf(DType dtype) {
  if (IsHalf(dtype)) return dtype == DType::kF16 ? kF16Precision : kBF16Precision;
  return dtype == DType::kF32 ? kF32Precision : dtype == DType::kF64 ? kF64Precision : 0;
}

double FloatAt(const Tensor& tensor, int64_t position) {
  if (tensor.dtype == DType::kF32) return tensor.as<float>()[position];
  if (tensor.dtype == DType::kF64) return tensor.as<double>()[position];
  const uint16_t bits = tensor.as<uint16_t>()[position];
  return tensor.dtype == DType::kF16 ? F16Value(bits) : std::bit_cast<float>(uint32_t{bits} << 16);
}

std::optional<std::vector<double>> StoredFloats(const TensorInfo& tensor) {
  if (tensor.stored == nullptr || PrecisionOf(tensor.dtype) == 0 ||
      ElementCount(tensor.stored->shape) > kMaxTrackedElements) {
    return std::nullopt;
  }
  const absl::StatusOr<Tensor> loaded = tensor.stored->load();
  if (!loaded.ok()) return std::nullopt;
  std::vector<double> values(loaded->size());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = FloatAt(*loaded, i);
  return values;
}

std::optional<ExactFloats> SomeFloatsOf(const TensorInfo& tensor) {
  if (tensor.contents.floats) return *tensor.contents.floats;
  const std::optional<std::vector<double>> values = StoredFloats(tensor);
  if (!values) return std::nullopt;
  return EachExact(*values, PrecisionOf(tensor.dtype));
}

std::optional<ExactFloats> FloatsOf(const TensorInfo& tensor) {
  std::optional<ExactFloats> floats = SomeFloatsOf(tensor);
  const auto is_finite = [](const ExactFloat& x) { return x.is_known() && x.infinite.Is(0); };
  if (floats && !std::ranges::all_of(*floats, is_finite)) floats.reset();
  return floats;
}

TensorInfo TensorOfFloats(const std::vector<float>& values) {
  TensorInfo tensor = {DType::kF32, Exprs{values.size()}};
  tensor.contents.floats =
      std::make_shared<ExactFloats>(EachExact({values.begin(), values.end()}, kF32Precision));
  return tensor;
}

ExactFloat Settled(const ExactFloat& x) {
  const Expr& n = x.numerator;
  const Interval harmless = {-PowerOfTwo(x.precision), PowerOfTwo(x.precision)};
  if (IsTooLarge(n)) return ExactFloat::Unknown(x.precision);
  if (x.settled || (IsPowerOfTwo(x.denominator) && n.range().Within(harmless))) {
    return {n, x.denominator, x.precision, true, x.infinite};
  }
  if (x.steps && x.precision >= kF32Precision && !IsPlain(n))
    return ExactFloat::Unknown(x.precision);
  ExactFloat settled = SettledAbove(x, 0);
  settled.infinite = x.infinite;
  return settled;
}

std::optional<double> NumberOf(const ExactFloat& x) {
  if (!x.numerator.constant() || !x.infinite.Is(0)) return std::nullopt;
  const ExactFloat settled = Settled(x);
  const std::optional<Wide> numerator = settled.numerator.constant();
  if (!numerator) return std::nullopt;
  return static_cast<double>(*numerator) / static_cast<double>(settled.denominator);
}

ExactFloat operator+(const ExactFloat& a, const ExactFloat& b) {
  const CommonTerms terms(a, b);
  return Finished(Fraction(terms.first + terms.second, terms.denominator, a.precision),
                  InfinityOfSum(a, b), StepsOfBoth(FloatSteps::Op::kAdd, a, b));
}

ExactFloat operator-(const ExactFloat& x) {
  ExactFloat negated = {-x.numerator, x.denominator, x.precision, x.settled, -x.infinite};
  if (x.steps) negated.steps = x.steps->Then({FloatSteps::Op::kMultiply, -1, x.precision});
  return negated;
}

ExactFloat operator*(const ExactFloat& a, const ExactFloat& b) {
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  ExactFloat product =
      Fraction(x.numerator * y.numerator, Expr(x.denominator) * y.denominator, a.precision);
  product.settled = OnlyShifts(x) || OnlyShifts(y);
  return Finished(std::move(product), InfinityOfProduct(a, b),
                  StepsOfBoth(FloatSteps::Op::kMultiply, a, b));
}

ExactFloat operator/(const ExactFloat& a, const ExactFloat& b) {
  const std::optional<double> number = NumberOf(b);
  if (!number || *number == 0) return ExactFloat::Unknown(a.precision);
  const ExactFloat x = Settled(a);
  const ExactFloat y = Settled(b);
  const Wide divisor = *y.numerator.constant();
  ExactFloat quotient = Fraction(x.numerator * (divisor < 0 ? -y.denominator : y.denominator),
                                 Expr(x.denominator) * Magnitude(divisor), a.precision);
  quotient.settled = OnlyShifts(y);
  return Finished(std::move(quotient), InfinityOfProduct(a, b),
                  StepsAfter(a, {FloatSteps::Op::kDivide, *number, a.precision}));
}

ExactFloat Larger(const ExactFloat& a, const ExactFloat& b) {
  if (!a.infinite.Is(0) || !b.infinite.Is(0)) return Select(IsLess(a, b), b, a);
  const CommonTerms terms(a, b);
  return {Max(terms.first, terms.second), terms.denominator, a.precision, true};
}

ExactFloat Select(const Cond& condition, const ExactFloat& then, const ExactFloat& otherwise) {
  if (condition.expr().constant()) return condition.IsTrue() ? then : otherwise;
  const CommonTerms terms(then, otherwise);
  const Expr numerator = Select(condition, terms.first, terms.second);
  const Expr infinite = Select(condition, then.infinite, otherwise.infinite);
  if (numerator.overflowed() || infinite.overflowed()) return ExactFloat::Unknown(then.precision);
  return {numerator, terms.denominator, then.precision, true, infinite};
}

Cond IsLess(const ExactFloat& a, const ExactFloat& b) {
  if (!a.is_known() || !b.is_known()) return Cond(Expr::Overflow());
  return a.infinite < b.infinite || (a.infinite == 0 && b.infinite == 0 && IsLessIfFinite(a, b));
}

Cond IsEqual(const ExactFloat& a, const ExactFloat& b) {
  if (!AreRoundedIntegers(a, b) || !a.infinite.Is(0) || !b.infinite.Is(0)) {
    return !IsLess(a, b) && !IsLess(b, a);
  }
  const auto is_alone = [](const ExactFloat& x) {
    return HasExactSuccessor(x.numerator, x.precision) &&
           HasExactSuccessor(x.numerator - 1, x.precision);
  };
  const Cond apart = is_alone(a) || is_alone(b);
  return a.numerator == b.numerator || (apart.IsTrue() ? !apart : !apart && FloatGap(a, b) == 0);
}

ExactFloat WithPrecision(const ExactFloat& x, int precision) {
  const ExactFloat settled = Settled(x);
  return Finished({settled.numerator, settled.denominator, precision, precision >= x.precision},
                  x.infinite, StepsAfter(x, {FloatSteps::Op::kMultiply, 1, precision}));
}

Expr Nearest(const ExactFloat& x) {
  const ExactFloat settled = Settled(x);
  return NearestQuotient(settled.numerator, settled.denominator);
}

Expr Floor(const ExactFloat& x) {
  const Expr floor = FloorOfFraction(x);
  const auto line = IsPlain(floor) || !x.steps ? std::nullopt : x.steps->FloorLine();
  if (!line) return floor;
  const Expr& source = x.steps->source();
  return Select(source <= line->last, source * line->slope + line->offset, floor);
}

Expr Ceil(const ExactFloat& x) { return -Floor(-x); }

Expr Truncated(const ExactFloat& x) {
  const Cond negative = IsBelowZero(x);
  return negative.IsFalse() ? Floor(x) : Select(negative, Ceil(x), Floor(x));
}

Bounds FloorBounds(const ExactFloat& x) {
  const Expr floor = FloorOfFraction(x);
  const auto line = IsPlain(floor) || !x.steps ? std::nullopt : x.steps->FloorLine();
  if (!line) return {floor, floor};
  const Expr& source = x.steps->source();
  const auto at = [&](Wide place) { return static_cast<Wide>(std::floor(x.steps->At(place))); };
  const auto [first, last] = source.range();
  const Interval all = {std::min(at(first), at(last)), std::max(at(first), at(last))};
  const Expr rise = source * line->slope;
  if (line->last == last) return {rise + line->offset, rise + line->offset};
  // The first source off the line is where a graph is likely to fail.
  const Wide next = line->last + 1;
  const auto end = [&](const Expr& later, Wide otherwise) {
    return Select(source < next, rise + line->offset,
                  Select(source == next, at(next), later.overflowed() ? otherwise : later));
  };
  const Interval offsets = x.steps->FloorOffsets(next, last, line->slope);
  return {end(Max(rise + offsets.low, all.low), all.low),
          end(Min(rise + offsets.high, all.high), all.high)};
}

Bounds TruncatedBounds(const ExactFloat& x) {
  if (IsBelowZero(x).IsFalse()) return FloorBounds(x);
  const Expr whole = Truncated(x);
  return {whole, whole};
}

}  // namespace shapeproof
