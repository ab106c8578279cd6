#pragma once

// The dtypes that C++ has no type for: floats of 16 bits and under, and integers under 8 bits.

#include <cmath>
#include <cstdint>
#include <limits>

#include "base/host_device.h"
#include "ops/types/dtype.h"

namespace shapeproof {

struct NarrowFormat {
  enum Kind : uint8_t {
    kIeee,        // The top exponent holds the infinities and NaN.
    kTopIsNan,    // No infinity; the top code of each sign is NaN.
    kNanForZero,  // No infinity; the code of -0 is NaN.
    kFinite,      // No infinity or NaN.
    kPowerOfTwo,  // No sign, fraction or zero; the top code is NaN.
    kSigned,      // An integer, as is the next.
    kUnsigned,
  };

  Kind kind;
  int bits, fraction_bits = 0, bias = 0;
};

SP_HOST_DEVICE inline NarrowFormat FormatOf(DType dtype) {
  switch (dtype) {
    case DType::kF16:
      return {NarrowFormat::kIeee, 16, 10, 15};
    case DType::kBF16:
      return {NarrowFormat::kIeee, 16, 7, 127};
    case DType::kF8E4M3FN:
      return {NarrowFormat::kTopIsNan, 8, 3, 7};
    case DType::kF8E4M3FNUZ:
      return {NarrowFormat::kNanForZero, 8, 3, 8};
    case DType::kF8E5M2:
      return {NarrowFormat::kIeee, 8, 2, 15};
    case DType::kF8E5M2FNUZ:
      return {NarrowFormat::kNanForZero, 8, 2, 16};
    case DType::kF8E8M0:
      return {NarrowFormat::kPowerOfTwo, 8, 0, 127};
    case DType::kF6E2M3:
      return {NarrowFormat::kFinite, 6, 3, 1};
    case DType::kF6E3M2:
      return {NarrowFormat::kFinite, 6, 2, 3};
    case DType::kF4E2M1:
      return {NarrowFormat::kFinite, 4, 1, 1};
    case DType::kI4:
      return {NarrowFormat::kSigned, 4};
    case DType::kU4:
      return {NarrowFormat::kUnsigned, 4};
    case DType::kI2:
      return {NarrowFormat::kSigned, 2};
    default:
      return {NarrowFormat::kUnsigned, 2};
  }
}

// What Cast may choose for floats of 8 bits. Wider floats overflow to infinity.
struct NarrowRounding {
  bool saturates = true;
  // A power of two is rounded up if it is exceeded by this factor or more.
  double rounds_up_from = 1 + std::numeric_limits<double>::epsilon();
};

// The code of the greatest finite value of a float format that has a sign.
SP_HOST_DEVICE inline uint32_t GreatestCode(const NarrowFormat& format) {
  const uint32_t top = (1U << (format.bits - 1)) - 1;
  if (format.kind == NarrowFormat::kIeee) return top - (1U << format.fraction_bits);
  return format.kind == NarrowFormat::kTopIsNan ? top - 1 : top;
}

SP_HOST_DEVICE inline double Decode(const NarrowFormat& format, uint32_t code) {
  using Limits = std::numeric_limits<double>;
  const uint32_t sign = 1U << (format.bits - 1);
  if (format.kind == NarrowFormat::kUnsigned) return code;
  if (format.kind == NarrowFormat::kSigned) return static_cast<double>(code ^ sign) - sign;
  if (format.kind == NarrowFormat::kPowerOfTwo) {
    return code == 255 ? Limits::quiet_NaN()
                       : std::ldexp(1.0, static_cast<int>(code) - format.bias);
  }
  if (format.kind == NarrowFormat::kNanForZero && code == sign) return Limits::quiet_NaN();
  const uint32_t size = code & (sign - 1);
  const uint32_t one = 1U << format.fraction_bits;
  const int exponent = static_cast<int>(size >> format.fraction_bits);
  double magnitude =
      std::ldexp(static_cast<double>(exponent == 0 ? size : one + size % one),
                 (exponent == 0 ? 1 : exponent) - format.bias - format.fraction_bits);
  if (size > GreatestCode(format)) {
    const bool infinite = format.kind == NarrowFormat::kIeee && size % one == 0;
    magnitude = infinite ? Limits::infinity() : Limits::quiet_NaN();
  }
  return (code & sign) != 0 ? -magnitude : magnitude;
}

SP_HOST_DEVICE inline uint32_t EncodePowerOfTwo(double magnitude, const NarrowRounding& rounding) {
  if (std::isnan(magnitude)) return 255;
  if (magnitude <= 0x1p-127) return 0;
  const int exponent = magnitude < 0x1p128 ? std::ilogb(magnitude) : 128;
  const bool up = std::ldexp(magnitude, -exponent) >= rounding.rounds_up_from;
  const int code = exponent + (up ? 128 : 127);
  return code < 255 ? code : rounding.saturates ? 254 : 255;
}

// Rounds once, to nearest even.
SP_HOST_DEVICE inline uint32_t EncodeFloat(const NarrowFormat& format, double value,
                                           const NarrowRounding& rounding) {
  const double magnitude = std::fabs(value);
  if (format.kind == NarrowFormat::kPowerOfTwo) return EncodePowerOfTwo(magnitude, rounding);
  const uint32_t sign = 1U << (format.bits - 1);
  const uint32_t greatest = GreatestCode(format);
  const bool finite = format.kind == NarrowFormat::kFinite;
  const bool one_zero = format.kind == NarrowFormat::kNanForZero;
  if (std::isnan(value)) return finite || one_zero ? sign : sign - 1;
  uint32_t code = greatest + 1;
  if (magnitude < 0x1p128) {
    // Subnormals share the least normal exponent. The leading bit, and a carry out of the
    // fraction, both add into the exponent field.
    const int least = 1 - format.bias;
    const int exponent = magnitude < std::ldexp(1.0, least) ? least : std::ilogb(magnitude);
    const double significand = std::rint(std::ldexp(magnitude, format.fraction_bits - exponent));
    code = ((exponent - least) << format.fraction_bits) + static_cast<uint32_t>(significand);
  }
  // The code after the greatest is infinity, or NaN where there is none.
  if (code > greatest) {
    code = finite || (rounding.saturates && format.bits == 8) ? greatest : greatest + 1;
  }
  return std::signbit(value) && !(one_zero && code == 0) ? code | sign : code;
}

// Codes of under 8 bits are packed from the lowest bit of each byte on.
SP_HOST_DEVICE inline uint32_t LoadCode(int bits, const void* data, int64_t i) {
  if (bits == 16) return static_cast<const uint16_t*>(data)[i];
  const uint8_t* bytes = static_cast<const uint8_t*>(data) + i * bits / 8;
  const int shift = static_cast<int>(i * bits % 8);
  const uint32_t pair = bytes[0] | (shift + bits > 8 ? bytes[1] << 8 : 0);
  return (pair >> shift) & ((1U << bits) - 1);
}

// Clears the rest of the byte, so codes that share one must be stored in order, by one thread.
SP_HOST_DEVICE inline void StoreCode(int bits, void* data, int64_t i, uint32_t code) {
  if (bits == 16) {
    static_cast<uint16_t*>(data)[i] = static_cast<uint16_t>(code);
    return;
  }
  uint8_t* bytes = static_cast<uint8_t*>(data) + i * bits / 8;
  const int shift = static_cast<int>(i * bits % 8);
  const uint32_t pair = (code & ((1U << bits) - 1)) << shift;
  bytes[0] = static_cast<uint8_t>(shift == 0 ? pair : bytes[0] | pair);
  if (shift + bits > 8) bytes[1] = static_cast<uint8_t>(pair >> 8);
}

}  // namespace shapeproof
