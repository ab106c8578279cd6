#pragma once

#include <limits>

namespace shapeproof {

// Rounds to nearest even, adds the zero point and saturates. NaN gives the least value.
template <typename Byte>
Byte Quantized(float value, float zero) {
  const float low = std::numeric_limits<Byte>::min() - zero;
  const float high = std::numeric_limits<Byte>::max() - zero;
  // Floats of this size have no fraction. Unlike a call to rint, adding one can be vectorised.
  constexpr float kWhole = 0x1.8p23F;
  const float rounded = value + kWhole - kWhole;
  const float raised = rounded > low ? rounded : low;
  return static_cast<Byte>(static_cast<int>((raised < high ? raised : high) + zero));
}

}  // namespace shapeproof
