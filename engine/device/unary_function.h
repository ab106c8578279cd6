#pragma once

// Functions of one number.

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "engine/device/element.h"
#include "engine/device/scalar.h"
#include "ops/types/attribute.h"

namespace shapeproof {

// clang-format off
enum class UnaryOp : uint8_t {
  kNeg, kAbs, kRelu, kSign, kBitNot,
  // Integers take the rest by way of a double.
  kSigmoid, kTanh, kErf, kSqrt, kExp, kLog, kReciprocal, kFloor, kCeil, kRound, kExpm1, kLog1p,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kAsinh, kAcosh, kAtanh,
  kGelu, kTanhGelu, kHardSwish, kSoftplus, kSoftsign, kMish,
  // These have coefficients.
  kLeakyRelu, kThresholdedRelu, kHardSigmoid, kSwish, kSelu, kCelu, kShrink, kAffine, kScaledTanh,
  kDivide,
};
// clang-format on

struct UnaryFunction {
  UnaryOp op;
  float alpha = 0, beta = 0;
};

// The function that an operator applies, with the coefficients in its attributes.
std::optional<UnaryFunction> FindUnary(const std::string& op, const Attributes& attributes);

template <typename T>
SP_HOST_DEVICE T Softplus(T x) {
  return MaxOrNan<T>(x, 0) + std::log1p(std::exp(-std::fabs(x)));
}

// NaN stays NaN, and `high` wins if it is below `low`.
template <typename T>
SP_HOST_DEVICE T Clamped(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}

template <typename T>
SP_HOST_DEVICE SP_OUT_OF_LINE T ApplyReal(UnaryOp op, T x, T alpha, T beta) {
  using enum UnaryOp;
  // clang-format off
  switch (op) {
    case kNeg: return -x;
    case kAbs: return std::fabs(x);
    case kRelu: return x < 0 ? 0 : x;
    case kSign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case kSigmoid: return 1 / (1 + std::exp(-x));
    case kTanh: return std::tanh(x);
    case kErf: return std::erf(x);
    case kSqrt: return std::sqrt(x);
    case kExp: return std::exp(x);
    case kLog: return std::log(x);
    case kReciprocal: return 1 / x;
    case kFloor: return std::floor(x);
    case kCeil: return std::ceil(x);
    case kRound: return std::rint(x);
    case kExpm1: return std::expm1(x);
    case kLog1p: return std::log1p(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kTan: return std::tan(x);
    case kAsin: return std::asin(x);
    case kAcos: return std::acos(x);
    case kAtan: return std::atan(x);
    case kSinh: return std::sinh(x);
    case kCosh: return std::cosh(x);
    case kAsinh: return std::asinh(x);
    case kAcosh: return std::acosh(x);
    case kAtanh: return std::atanh(x);
    case kGelu: return x / 2 * std::erfc(x * T(-0.70710678118654752440));
    case kTanhGelu:
      return x / 2 * (1 + std::tanh(T(0.79788456080286535588) * (x + T(0.044715) * x * x * x)));
    case kHardSwish: return x * Clamped<T>(x / 6 + T(0.5), 0, 1);
    case kSoftplus: return Softplus(x);
    case kSoftsign: return x / (1 + std::fabs(x));
    case kMish: return x * std::tanh(Softplus(x));
    case kLeakyRelu: return x < 0 ? alpha * x : x;
    case kThresholdedRelu: return x > alpha ? x : 0;
    case kHardSigmoid: return Clamped<T>(alpha * x + beta, 0, 1);
    case kSwish: return x / (1 + std::exp(-alpha * x));
    case kSelu: return beta * (x < 0 ? alpha * std::expm1(x) : x);
    case kCelu: return x < 0 ? alpha * std::expm1(x / alpha) : x;
    case kShrink: return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
    case kAffine: return alpha * x + beta;
    case kScaledTanh: return alpha * std::tanh(beta * x);
    case kDivide: return x / alpha;
    case kBitNot: break;
  }
  // clang-format on
  return x;
}

template <typename T>
SP_HOST_DEVICE T ApplyUnary(UnaryOp op, T x, float alpha = 0, float beta = 0) {
  if constexpr (std::is_integral_v<T>) {
    if (op > UnaryOp::kBitNot) {
      return Convert<T>(ApplyReal<double>(op, static_cast<double>(x), alpha, beta));
    }
    if (op == UnaryOp::kBitNot) return static_cast<T>(~x);
    if (op == UnaryOp::kRelu) return IsNegative(x) ? T{0} : x;
    if (op == UnaryOp::kSign) return static_cast<T>(IsNegative(x) ? -1 : x != 0 ? 1 : 0);
    return op == UnaryOp::kNeg || IsNegative(x) ? WrappingSub<T>(0, x) : x;
  } else {
    return ApplyReal<T>(op, x, alpha, beta);
  }
}

}  // namespace shapeproof
