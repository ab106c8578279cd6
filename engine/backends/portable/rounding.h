#pragma once

#include <cstdint>
#include <limits>

#include "base/host_device.h"

namespace shapeproof {

// Rounds to nearest even, adds the zero point and saturates. NaN gives the least value.
template <typename Byte>
SP_HOST_DEVICE Byte Quantized(float value, float zero) {
  const float low = std::numeric_limits<Byte>::min() - zero;
  const float high = std::numeric_limits<Byte>::max() - zero;
  // Floats of this size have no fraction. Unlike a call to rint, adding one can be vectorised.
  constexpr float kWhole = 0x1.8p23F;
  const float rounded = value + kWhole - kWhole;
  const float raised = rounded > low ? rounded : low;
  return static_cast<Byte>(static_cast<int>((raised < high ? raised : high) + zero));
}

// The scale and the zero point with which u8 covers a range that has 0 in it.
struct ByteRange {
  SP_HOST_DEVICE static ByteRange Over(float low, float high) {
    const float scale = high == low ? 1 : (high - low) / 255;
    return {scale, Quantized<uint8_t>(-low / scale, 0)};
  }

  float scale;
  uint8_t zero;
};

// Within 2^52 of 0, so that sums of two are safe. NaN gives the least.
SP_HOST_DEVICE inline int64_t WholePart(double value) {
  return static_cast<int64_t>(value > 0x1p52 ? 0x1p52 : value > -0x1p52 ? value : -0x1p52);
}

}  // namespace shapeproof
