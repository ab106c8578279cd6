#pragma once

// Operators whose output element i depends on no input element but number i.

#include <cmath>
#include <cstdint>

#include "engine/device/element.h"
#include "engine/device/launch.h"
#include "engine/device/scalar.h"

namespace shapeproof {

enum class UnaryOp : uint8_t {
  kNeg,
  kAbs,
  kRelu,
  // The rest are for floats only.
  kSigmoid,
  kTanh,
  kErf,
  kSqrt,
  kExp,
  kLog,
  kReciprocal,
  kFloor,
  kCeil,
  kSin,
  kCos,
};

template <typename T>
SP_HOST_DEVICE T ApplyUnary(UnaryOp op, T x) {
  if (op == UnaryOp::kRelu) return IsNegative(x) ? T{0} : x;
  if constexpr (std::is_integral_v<T>) {
    return op == UnaryOp::kNeg || IsNegative(x) ? WrappingSub<T>(0, x) : x;
  } else {
    switch (op) {
      case UnaryOp::kNeg:
        return -x;
      case UnaryOp::kAbs:
        return std::fabs(x);
      case UnaryOp::kSigmoid:
        return 1 / (1 + std::exp(-x));
      case UnaryOp::kTanh:
        return std::tanh(x);
      case UnaryOp::kErf:
        return std::erf(x);
      case UnaryOp::kSqrt:
        return std::sqrt(x);
      case UnaryOp::kExp:
        return std::exp(x);
      case UnaryOp::kLog:
        return std::log(x);
      case UnaryOp::kReciprocal:
        return 1 / x;
      case UnaryOp::kFloor:
        return std::floor(x);
      case UnaryOp::kCeil:
        return std::ceil(x);
      case UnaryOp::kSin:
        return std::sin(x);
      case UnaryOp::kCos:
        return std::cos(x);
      default:
        return x;
    }
  }
}

template <typename T>
struct UnaryBody {
  UnaryOp op;
  const T* in;
  T* out;
  int64_t size;

  int64_t count() const { return size; }
  int64_t cost() const { return 4; }
  SP_HOST_DEVICE void operator()(int64_t i) const { out[i] = ApplyUnary(op, in[i]); }
};

// Not and IsNaN.
struct PredicateBody {
  bool tests_for_nan;
  DType dtype;
  const void* in;
  uint8_t* out;
  int64_t size;

  int64_t count() const { return size; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    const auto x = LoadAs<double>(dtype, in, i);
    out[i] = tests_for_nan ? IsNan(x) : x == 0;
  }
};

// `Exact` holds every value of the input's dtype, so an element is rounded only once.
template <typename Exact>
struct CastBody {
  DType from, to;
  const void* in;
  void* out;
  int64_t size;

  int64_t count() const { return size; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    StoreAs(to, out, i, LoadAs<Exact>(from, in, i));
  }
};

// `Wide` is double or int64_t.
template <typename Wide>
struct RangeBody {
  DType dtype;
  const void* start;
  const void* delta;
  void* out;
  int64_t size;

  int64_t count() const { return size; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    const Wide distance = WrappingMul(static_cast<Wide>(i), LoadAs<Wide>(dtype, delta, 0));
    StoreAs(dtype, out, i, WrappingAdd(LoadAs<Wide>(dtype, start, 0), distance));
  }
};

template <typename Launcher>
LaunchFunction MakeUnary(Launcher& launcher, const KernelRequest& request) {
  const auto op = FindByName<UnaryOp>(request.op, {{"Neg", UnaryOp::kNeg},
                                                   {"Abs", UnaryOp::kAbs},
                                                   {"Relu", UnaryOp::kRelu},
                                                   {"Sigmoid", UnaryOp::kSigmoid},
                                                   {"Tanh", UnaryOp::kTanh},
                                                   {"Erf", UnaryOp::kErf},
                                                   {"Sqrt", UnaryOp::kSqrt},
                                                   {"Exp", UnaryOp::kExp},
                                                   {"Log", UnaryOp::kLog},
                                                   {"Reciprocal", UnaryOp::kReciprocal},
                                                   {"Floor", UnaryOp::kFloor},
                                                   {"Ceil", UnaryOp::kCeil},
                                                   {"Sin", UnaryOp::kSin},
                                                   {"Cos", UnaryOp::kCos}});
  const DType dtype = InputDType(request, 0);
  if (!op || (*op > UnaryOp::kRelu && !IsFloat(dtype))) return nullptr;
  return NumberTypes::Select(dtype, [&]<typename T>(T) {
    return Launching(launcher, [op = *op](const KernelCall& call) {
      return UnaryBody<T>{op, Elements<T>(call.inputs[0]), Elements<T>(call.outputs[0]),
                          ElementCount(call.outputs[0].shape)};
    });
  });
}

template <typename Launcher>
LaunchFunction MakePredicate(Launcher& launcher, const KernelRequest& request) {
  const auto tests_for_nan = FindByName<bool>(request.op, {{"Not", false}, {"IsNaN", true}});
  if (!tests_for_nan || !IsConvertible(InputDType(request, 0))) return nullptr;
  return Launching(launcher, [tests_for_nan = *tests_for_nan](const KernelCall& call) {
    const DeviceTensor& in = call.inputs[0];
    return PredicateBody{tests_for_nan, in.dtype, in.data, Elements<uint8_t>(call.outputs[0]),
                         ElementCount(in.shape)};
  });
}

template <typename Exact>
CastBody<Exact> DescribeCast(const KernelCall& call) {
  const DeviceTensor& in = call.inputs[0];
  return {in.dtype, call.outputs[0].dtype, in.data, call.outputs[0].data, ElementCount(in.shape)};
}

template <typename Launcher>
LaunchFunction MakeCast(Launcher& launcher, const KernelRequest& request) {
  const DType from = InputDType(request, 0);
  if (request.op != "Cast" || !IsConvertible(from) || !IsConvertible(request.output_dtypes[0])) {
    return nullptr;
  }
  if (IsFloat(from)) return Launching(launcher, DescribeCast<double>);
  if (from == DType::kU64) return Launching(launcher, DescribeCast<uint64_t>);
  return Launching(launcher, DescribeCast<int64_t>);
}

template <typename Wide>
RangeBody<Wide> DescribeRange(const KernelCall& call) {
  const DeviceTensor& out = call.outputs[0];
  return {out.dtype, call.inputs[0].data, call.inputs[2].data, out.data, ElementCount(out.shape)};
}

template <typename Launcher>
LaunchFunction MakeRange(Launcher& launcher, const KernelRequest& request) {
  const DType dtype = request.output_dtypes[0];
  if (request.op != "Range" || !IsConvertible(dtype)) return nullptr;
  if (IsFloat(dtype)) return Launching(launcher, DescribeRange<double>);
  return Launching(launcher, DescribeRange<int64_t>);
}

}  // namespace shapeproof
