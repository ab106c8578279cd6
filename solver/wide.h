#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace shapeproof {

// Expressions denote mathematical integers. 128 bits hold any product of two int64 values.
using Wide = __int128;

// No constant or coefficient reaches this size. As an interval's end it means "unbounded".
inline constexpr Wide kInfinity = Wide{1} << 126;

// Empty when an operand is, or when the result's size reaches kInfinity.
std::optional<Wide> CheckedAdd(std::optional<Wide> a, std::optional<Wide> b);
std::optional<Wide> CheckedMul(std::optional<Wide> a, std::optional<Wide> b);

// Rounds down. To make them total, x / 0 is 0 and x % 0 is x; rules require nonzero divisors.
Wide FloorDiv(Wide a, Wide b);
Wide FloorMod(Wide a, Wide b);
Wide Gcd(Wide a, Wide b);
inline Wide Magnitude(Wide a) { return a < 0 ? -a : a; }
inline bool FitsInt64(Wide a) { return a >= INT64_MIN && a <= INT64_MAX; }

std::string ToString(Wide value);
// Decimal digits with an optional minus sign.
std::optional<Wide> ParseWide(const std::string& text);

// Inclusive at both ends.
struct Interval {
  Wide low = -kInfinity;
  Wide high = kInfinity;

  bool Contains(Wide value) const { return low <= value && value <= high; }
  bool Within(const Interval& other) const { return other.low <= low && high <= other.high; }
  bool IsPoint() const { return low == high; }
  bool IsEmpty() const { return low > high; }
};

Interval operator+(const Interval& a, const Interval& b);
Interval operator*(const Interval& a, const Interval& b);
Interval FloorDiv(const Interval& a, const Interval& b);
Interval Hull(const Interval& a, const Interval& b);
Interval Intersect(const Interval& a, const Interval& b);
// In the form that --dim takes: "1..512", "0..".
std::string ToString(const Interval& interval);

}  // namespace shapeproof
