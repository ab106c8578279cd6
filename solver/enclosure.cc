#include "solver/enclosure.h"

namespace shapeproof {
namespace {

Interval Scaled(const Interval& range, Wide factor) {
  return factor == 1 ? range : range * Interval{factor, factor};
}

}  // namespace

void Enclosure::Tighten(const Widths& widths) {
  Interval linear = rest;
  for (size_t i = 0; i < kMaxBoxSymbols; ++i) {
    if (slopes[i] != 0) linear = linear + Scaled({0, widths[i]}, slopes[i]);
  }
  range = Intersect(range, linear);
  if (range.IsPoint()) *this = Within(range);
}

Enclosure PlusMultiple(Enclosure a, const Enclosure& b, Wide factor) {
  a.range = a.range + Scaled(b.range, factor);
  a.rest = a.rest + Scaled(b.rest, factor);
  for (size_t i = 0; i < kMaxBoxSymbols; ++i) {
    if (b.slopes[i] == 0) continue;
    const std::optional<Wide> slope = CheckedAdd(a.slopes[i], CheckedMul(b.slopes[i], factor));
    if (!slope) return Enclosure::Within(a.range);
    a.slopes[i] = *slope;
  }
  return a;
}

// a * b = p * b + q * a - p * q + (a - p) * (b - q), for the least values p and q.
Enclosure ProductOf(const Enclosure& a, const Enclosure& b) {
  const Interval whole = a.range * b.range;
  const Wide p = a.range.low;
  const Wide q = b.range.low;
  if (p == -kInfinity || q == -kInfinity) return Enclosure::Within(whole);
  const Interval above = (a.range + Interval{-p, -p}) * (b.range + Interval{-q, -q});
  Enclosure product = Enclosure::Within(above + Scaled({p, p}, -q));
  product = PlusMultiple(PlusMultiple(product, b, p), a, q);
  product.range = whole;
  return product;
}

// (c * m + r) / c = m + r / c
Enclosure QuotientOf(const Enclosure& a, const Enclosure& b, const Widths& widths) {
  const Wide divisor = b.range.low;
  if (a.range.IsPoint() && b.range.IsPoint()) {
    return Enclosure::Exactly(FloorDiv(a.range.low, divisor));
  }
  Enclosure quotient = Enclosure::Within(FloorDiv(a.range, b.range));
  if (!b.range.IsPoint() || divisor <= 0) return quotient;
  Interval left = a.rest;
  for (size_t i = 0; i < kMaxBoxSymbols; ++i) {
    if (a.slopes[i] == 0) continue;
    quotient.slopes[i] = a.slopes[i] / divisor;
    left = left + Scaled({0, widths[i]}, a.slopes[i] % divisor);
  }
  quotient.rest = FloorDiv(left, b.range);
  return quotient;
}

Enclosure RemainderOf(const Enclosure& a, const Enclosure& b, const Widths& widths) {
  Enclosure quotient = QuotientOf(a, b, widths);
  quotient.Tighten(widths);
  Enclosure remainder = PlusMultiple(a, ProductOf(b, quotient), -1);
  if (b.range.low > 0) {
    remainder.range = Intersect(remainder.range, {0, (b.range + Interval{-1, -1}).high});
  }
  return remainder;
}

}  // namespace shapeproof
