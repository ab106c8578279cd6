#pragma once

// Operators whose output element i depends on no input element but number i.

#include <cstdint>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/unary_function.h"

namespace shapeproof {

// `in` may be `out`.
template <typename T>
struct UnaryFunctor {
  UnaryOp op;
  const T* in;
  T* out;
  int64_t size;
  float alpha = 0, beta = 0;

  int64_t count() const { return size; }
  int64_t cost() const { return 4; }
  SP_HOST_DEVICE void operator()(int64_t i) const { out[i] = ApplyUnary(op, in[i], alpha, beta); }
};

// An end of Clip's range: an input if it is given, and otherwise a number.
template <typename T>
struct ClipEnd {
  const T* input;
  T otherwise;

  SP_HOST_DEVICE T value() const { return input != nullptr ? *input : otherwise; }
};

template <typename T>
struct ClipFunctor {
  ClipEnd<T> low, high;
  const T* in;
  T* out;
  int64_t size;

  int64_t count() const { return size; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    out[i] = Clamped(in[i], low.value(), high.value());
  }
};

// The values for which a test is true. The last two are the infinities.
struct Predicate {
  bool zero = false, nan = false, least = false, greatest = false;
};

struct PredicateFunctor {
  Predicate wanted;
  DType dtype;
  const void* in;
  uint8_t* out;
  int64_t size;

  int64_t count() const { return size; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    const auto x = LoadAs<double>(dtype, in, i);
    out[i] = (wanted.zero && x == 0) || (wanted.nan && IsNan(x)) ||
             (wanted.least && x == Least<double>()) || (wanted.greatest && x == Greatest<double>());
  }
};

// With the coefficients that the node's attributes give.
UnaryFunction FunctionOf(UnaryOp op, const KernelRequest& request);

template <typename T>
UnaryFunctor<T> DescribeUnary(const UnaryFunction& function, const DeviceTensor& in,
                              const DeviceTensor& out) {
  return {function.op,    Elements<T>(in), Elements<T>(out), ElementCount(out.shape),
          function.alpha, function.beta};
}

template <typename Launcher>
LaunchFunction MakeUnary(Launcher& launcher, const KernelRequest& request, UnaryOp op) {
  if (InputDType(request, 1) != DType::kUnknown) return nullptr;
  return NumberTypes::Describing(
      launcher, request,
      [function = FunctionOf(op, request)]<typename T>(T, const KernelCall& call) {
        return DescribeUnary<T>(function, call.inputs[0], call.outputs[0]);
      });
}

template <typename Launcher>
LaunchFunction MakeClip(Launcher& launcher, const KernelRequest& request) {
  const float low = AttributesOf(request).Or("min", Least<float>());
  const float high = AttributesOf(request).Or("max", Greatest<float>());
  return NumberTypes::Describing(
      launcher, request, [low, high]<typename T>(T, const KernelCall& call) {
        return ClipFunctor<T>{{OptionalElements<T>(call.inputs, 1), Convert<T>(low)},
                              {OptionalElements<T>(call.inputs, 2), Convert<T>(high)},
                              Elements<T>(call.inputs[0]),
                              Elements<T>(call.outputs[0]),
                              ElementCount(call.outputs[0].shape)};
      });
}

template <typename Launcher>
LaunchFunction MakePredicate(Launcher& launcher, const KernelRequest& request, Predicate wanted) {
  if (!IsConvertible(InputDType(request, 0))) return nullptr;
  wanted.least = AttributesOf(request).Flag("detect_negative");
  wanted.greatest = AttributesOf(request).Flag("detect_positive");
  return Launching(launcher, [wanted](const KernelCall& call) {
    const DeviceTensor& in = call.inputs[0];
    return PredicateFunctor{wanted, in.dtype, in.data, Elements<uint8_t>(call.outputs[0]),
                            ElementCount(in.shape)};
  });
}

}  // namespace shapeproof
