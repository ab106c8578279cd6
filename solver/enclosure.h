#pragma once

#include <array>
#include <cstddef>

#include "solver/wide.h"

namespace shapeproof {

inline constexpr size_t kMaxBoxSymbols = 8;
// How far each symbol can lie above its least value.
using Widths = std::array<Wide, kMaxBoxSymbols>;

// The values of an expression over a box: the sum of each slope times its symbol's distance from
// its least value, plus something in `rest`. Unlike in an interval, x - x cancels.
struct Enclosure {
  static Enclosure Within(const Interval& range) { return {{}, range, range}; }
  static Enclosure Exactly(Wide value) { return Within({value, value}); }

  // Narrows `range` to what the linear form gives.
  void Tighten(const Widths& widths);

  std::array<Wide, kMaxBoxSymbols> slopes = {};
  Interval rest;
  Interval range;
};

// a + factor * b
Enclosure PlusMultiple(Enclosure a, const Enclosure& b, Wide factor);
Enclosure ProductOf(const Enclosure& a, const Enclosure& b);
Enclosure QuotientOf(const Enclosure& a, const Enclosure& b, const Widths& widths);
Enclosure RemainderOf(const Enclosure& a, const Enclosure& b, const Widths& widths);

}  // namespace shapeproof
