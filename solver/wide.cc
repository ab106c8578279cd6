#include "solver/wide.h"

#include <algorithm>
#include <utility>

namespace shapeproof {
namespace {

Wide SaturatingMul(Wide a, Wide b) {
  return CheckedMul(a, b).value_or((a < 0) == (b < 0) ? kInfinity : -kInfinity);
}

// A lower end that saturated upwards must stay finite, or a later sum would read it as unbounded.
Interval Saturated(Wide low, Wide high) {
  return {std::clamp(low, -kInfinity, kInfinity - 1), std::clamp(high, 1 - kInfinity, kInfinity)};
}

}  // namespace

std::optional<Wide> CheckedAdd(std::optional<Wide> a, std::optional<Wide> b) {
  Wide sum = 0;
  if (!a || !b || __builtin_add_overflow(*a, *b, &sum)) return std::nullopt;
  return sum > -kInfinity && sum < kInfinity ? std::optional(sum) : std::nullopt;
}

std::optional<Wide> CheckedMul(std::optional<Wide> a, std::optional<Wide> b) {
  Wide product = 0;
  if (!a || !b || __builtin_mul_overflow(*a, *b, &product)) return std::nullopt;
  return product > -kInfinity && product < kInfinity ? std::optional(product) : std::nullopt;
}

Wide FloorDiv(Wide a, Wide b) {
  if (b == 0) return 0;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Wide FloorMod(Wide a, Wide b) { return a - b * FloorDiv(a, b); }

Wide Gcd(Wide a, Wide b) {
  while (b != 0) a = std::exchange(b, a % b);
  return Magnitude(a);
}

std::string ToString(Wide value) {
  std::string digits;
  for (Wide rest = Magnitude(value); rest != 0 || digits.empty(); rest /= 10) {
    digits.push_back(static_cast<char>('0' + rest % 10));
  }
  if (value < 0) digits.push_back('-');
  return {digits.rbegin(), digits.rend()};
}

std::optional<Wide> ParseWide(const std::string& text) {
  const bool negative = text.starts_with('-');
  const std::string digits = text.substr(negative ? 1 : 0);
  if (digits.empty()) return std::nullopt;
  std::optional<Wide> value = 0;
  for (const char digit : digits) {
    if (digit < '0' || digit > '9') return std::nullopt;
    value = CheckedAdd(CheckedMul(value, 10), digit - '0');
  }
  return CheckedMul(value, negative ? -1 : 1);
}

Interval operator+(const Interval& a, const Interval& b) {
  const bool open_below = a.low == -kInfinity || b.low == -kInfinity;
  const bool open_above = a.high == kInfinity || b.high == kInfinity;
  return Saturated(open_below ? -kInfinity : a.low + b.low,
                   open_above ? kInfinity : a.high + b.high);
}

Interval operator*(const Interval& a, const Interval& b) {
  const auto [low, high] =
      std::minmax({SaturatingMul(a.low, b.low), SaturatingMul(a.low, b.high),
                   SaturatingMul(a.high, b.low), SaturatingMul(a.high, b.high)});
  return Saturated(low, high);
}

Interval FloorDiv(const Interval& a, const Interval& b) {
  if (b.low < 0) {
    const Wide size = std::max(Magnitude(a.low), Magnitude(a.high));
    return {-size, size};
  }
  // An unbounded divisor gives 0 or -1, which is what dividing by kInfinity gives.
  const Wide least = std::max<Wide>(b.low, 1);
  const Wide most = std::max<Wide>(b.high, 1);
  const Interval quotient = {
      a.low == -kInfinity ? -kInfinity : FloorDiv(a.low, a.low < 0 ? least : most),
      a.high == kInfinity ? kInfinity : FloorDiv(a.high, a.high < 0 ? most : least)};
  return b.low == 0 ? Hull(quotient, {0, 0}) : quotient;
}

Interval Hull(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Interval Intersect(const Interval& a, const Interval& b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

std::string ToString(const Interval& interval) {
  return (interval.low == -kInfinity ? "" : ToString(interval.low)) + ".." +
         (interval.high == kInfinity ? "" : ToString(interval.high));
}

}  // namespace shapeproof
