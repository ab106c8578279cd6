#pragma once

// Arithmetic on single elements that is defined for every operand but a zero integer divisor.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/host_device.h"

namespace shapeproof {

// Unsigned arithmetic wraps, and 64 bits escape promotion to int.
template <typename T>
using WrappingType = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T>
SP_HOST_DEVICE T WrappingAdd(T a, T b) {
  return static_cast<T>(static_cast<WrappingType<T>>(a) + static_cast<WrappingType<T>>(b));
}

template <typename T>
SP_HOST_DEVICE T WrappingSub(T a, T b) {
  return static_cast<T>(static_cast<WrappingType<T>>(a) - static_cast<WrappingType<T>>(b));
}

template <typename T>
SP_HOST_DEVICE T WrappingMul(T a, T b) {
  return static_cast<T>(static_cast<WrappingType<T>>(a) * static_cast<WrappingType<T>>(b));
}

template <typename T>
SP_HOST_DEVICE bool IsNan(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(x);
  return false;
}

template <typename T>
SP_HOST_DEVICE bool IsNegative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

template <typename T>
SP_HOST_DEVICE T MaxOrNan(T a, T b) {
  return a > b || IsNan(a) ? a : b;
}

template <typename T>
SP_HOST_DEVICE T MinOrNan(T a, T b) {
  return a < b || IsNan(a) ? a : b;
}

// The identities of max and min.
template <typename T>
SP_HOST_DEVICE T Least() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? static_cast<T>(0 - Limits::infinity()) : Limits::lowest();
}

template <typename T>
SP_HOST_DEVICE T Greatest() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? Limits::infinity() : Limits::max();
}

// The least integer divided by -1 traps on x86, so -1 never reaches the divider.
template <typename T>
SP_HOST_DEVICE T Quotient(T a, T b) {
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    if (b == -1) return WrappingSub<T>(0, a);
  }
  return static_cast<T>(a / b);
}

// Has the sign of the dividend.
template <typename T>
SP_HOST_DEVICE T TruncatedRemainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return IsNegative(b) && b == static_cast<T>(-1) ? T{0} : static_cast<T>(a % b);
  }
}

// Has the sign of the divisor.
template <typename T>
SP_HOST_DEVICE T FlooredRemainder(T a, T b) {
  const T rest = TruncatedRemainder(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (rest == 0) return std::copysign(rest, b);
  }
  return rest != 0 && IsNegative(rest) != IsNegative(b) ? WrappingAdd(rest, b) : rest;
}

// A negative exponent truncates the true result, and gives 0 for a base of 0.
template <typename T>
SP_HOST_DEVICE T IntegerPower(T base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != static_cast<T>(-1)) return 0;
  T result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = WrappingMul(result, base);
    base = WrappingMul(base, base);
  }
  return result;
}

enum class BinaryOp : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMax,
  kMin,
  kFlooredMod,
  kTruncatedMod,
  kPRelu,
  // The rest are for integers only.
  kBitAnd,
  kBitOr,
  kBitXor,
  kShiftLeft,
  kShiftRight,
};

// A shift by a negative count, or by the width or more, moves every bit out.
template <typename T>
SP_HOST_DEVICE T ApplyBitwise(BinaryOp op, T a, T b) {
  if (op == BinaryOp::kBitAnd) return a & b;
  if (op == BinaryOp::kBitOr) return a | b;
  if (op == BinaryOp::kBitXor) return a ^ b;
  const bool left = op == BinaryOp::kShiftLeft;
  if (static_cast<uint64_t>(b) >= 8 * sizeof(T)) {
    return static_cast<T>(!left && IsNegative(a) ? -1 : 0);
  }
  return left ? static_cast<T>(static_cast<uint64_t>(a) << b) : static_cast<T>(a >> b);
}

template <typename T>
SP_HOST_DEVICE T ApplyBinary(BinaryOp op, T a, T b) {
  switch (op) {
    case BinaryOp::kAdd:
      return WrappingAdd(a, b);
    case BinaryOp::kSub:
      return WrappingSub(a, b);
    case BinaryOp::kMul:
      return WrappingMul(a, b);
    case BinaryOp::kDiv:
      return Quotient(a, b);
    case BinaryOp::kMax:
      return MaxOrNan(a, b);
    case BinaryOp::kMin:
      return MinOrNan(a, b);
    case BinaryOp::kFlooredMod:
      return FlooredRemainder(a, b);
    case BinaryOp::kTruncatedMod:
      return TruncatedRemainder(a, b);
    case BinaryOp::kPRelu:
      return IsNegative(a) ? WrappingMul(a, b) : a;
    default:
      if constexpr (std::is_integral_v<T>) a = ApplyBitwise(op, a, b);
      return a;
  }
}

}  // namespace shapeproof
