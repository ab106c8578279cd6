#include "ops/tosa/floats.h"

#include <algorithm>
#include <cmath>

namespace shapeproof::tosa {
namespace {

struct Layout {
  explicit Layout(DType dtype)
      : sign(uint32_t{1} << (BitWidth(dtype) - 1)),
        fraction(dtype == DType::kF32      ? 23
                 : dtype == DType::kF16    ? 10
                 : dtype == DType::kBF16   ? 7
                 : dtype == DType::kF8E5M2 ? 2
                                           : 3),
        least_exponent(2 - static_cast<int>(sign >> (fraction + 1))),
        has_infinity(dtype != DType::kF8E4M3FN),
        beyond(has_infinity ? sign - (uint32_t{1} << fraction) : sign - 1) {}

  uint32_t sign;
  int fraction;
  int least_exponent;  // Of a normal number.
  bool has_infinity;
  uint32_t beyond;  // The least bits that are not a finite number.
};

}  // namespace

bool IsTosaFloat(DType dtype) {
  using enum DType;
  return dtype == kF32 || dtype == kF16 || dtype == kBF16 || dtype == kF8E4M3FN || dtype == kF8E5M2;
}

uint32_t FloatBits(double value, DType dtype) {
  const Layout layout(dtype);
  const uint32_t sign = std::signbit(value) ? layout.sign : 0;
  if (std::isnan(value)) return layout.sign - 1;
  if (std::isinf(value)) return sign | layout.beyond;
  const int exponent = std::max(std::ilogb(value), layout.least_exponent);
  // The leading 1, and any carry from rounding, add to the exponent's field.
  const double bits = std::nearbyint(std::ldexp(std::fabs(value), layout.fraction - exponent)) +
                      std::ldexp(exponent - layout.least_exponent, layout.fraction);
  return sign | static_cast<uint32_t>(std::min<double>(bits, layout.beyond));
}

double FloatValue(uint32_t bits, DType dtype) {
  const Layout layout(dtype);
  const double sign = (bits & layout.sign) != 0 ? -1 : 1;
  bits &= layout.sign - 1;
  if (bits == layout.beyond && layout.has_infinity) return sign * HUGE_VAL;
  if (bits >= layout.beyond) return NAN;
  const uint32_t steps = std::max(bits >> layout.fraction, uint32_t{1}) - 1;
  return sign * std::ldexp(bits - (steps << layout.fraction),
                           static_cast<int>(steps) + layout.least_exponent - layout.fraction);
}

}  // namespace shapeproof::tosa
