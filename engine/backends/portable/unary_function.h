#pragma once

// Functions of one number.

#include <cmath>
#include <cstdint>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/scalar.h"

namespace shapeproof {

// Each line is a name and a formula in x, of the type T.
// clang-format off
// The kernel of the operator of that name.
#define SP_UNARY_OPERATORS(X) \
  X(Sigmoid, 1 / (1 + std::exp(-x))) \
  X(Tanh, std::tanh(x)) \
  X(Erf, std::erf(x)) \
  X(Sqrt, std::sqrt(x)) \
  X(Exp, std::exp(x)) \
  X(Log, std::log(x)) \
  X(Reciprocal, 1 / x) \
  X(Floor, std::floor(x)) \
  X(Ceil, std::ceil(x)) \
  X(Round, std::rint(x)) \
  X(Expm1, std::expm1(x)) \
  X(Log1p, std::log1p(x)) \
  X(Sin, std::sin(x)) \
  X(Cos, std::cos(x)) \
  X(Tan, std::tan(x)) \
  X(Asin, std::asin(x)) \
  X(Acos, std::acos(x)) \
  X(Atan, std::atan(x)) \
  X(Sinh, std::sinh(x)) \
  X(Cosh, std::cosh(x)) \
  X(Asinh, std::asinh(x)) \
  X(Acosh, std::acosh(x)) \
  X(Atanh, std::atanh(x)) \
  X(HardSwish, x * Clamped<T>(x / 6 + T(0.5), 0, 1)) \
  X(Softplus, Softplus(x)) \
  X(Softsign, x / (1 + std::fabs(x))) \
  X(Mish, x * std::tanh(Softplus(x)))

// AddPortableKernels says which operators apply these, and FunctionOf gives alpha and beta.
#define SP_UNARY_FORMULAS(X) \
  X(Gelu, x / 2 * std::erfc(x * T(-0.70710678118654752440))) \
  X(TanhGelu, x / 2 * (1 + std::tanh(T(0.79788456080286535588) * (x + T(0.044715) * x * x * x)))) \
  X(LeakyRelu, x < 0 ? alpha * x : x) \
  X(ThresholdedRelu, x > alpha ? x : 0) \
  X(HardSigmoid, Clamped<T>(alpha * x + beta, 0, 1)) \
  X(Swish, x / (1 + std::exp(-alpha * x))) \
  X(Selu, beta * (x < 0 ? alpha * std::expm1(x) : x)) \
  X(Celu, x < 0 ? alpha * std::expm1(x / alpha) : x) \
  X(Shrink, x < -alpha ? x + beta : x > alpha ? x - beta : 0) \
  X(Affine, alpha * x + beta) \
  X(ScaledTanh, alpha * std::tanh(beta * x)) \
  X(Divide, x / alpha)

enum class UnaryOp : uint8_t {
  kNeg, kAbs, kRelu, kSign, kBitNot,
  // Integers take the rest by way of a double.
#define SP_MEMBER(name, formula) k##name,
  SP_UNARY_OPERATORS(SP_MEMBER) SP_UNARY_FORMULAS(SP_MEMBER)
#undef SP_MEMBER
};
// clang-format on

struct UnaryFunction {
  UnaryOp op;
  float alpha = 0, beta = 0;
};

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
#define SP_CASE(name, formula) case k##name: return (formula);
    SP_UNARY_OPERATORS(SP_CASE) SP_UNARY_FORMULAS(SP_CASE)
#undef SP_CASE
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
