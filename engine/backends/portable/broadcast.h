#pragma once

// Element-wise operators whose operands broadcast. Their functors also offer At, so that a launcher
// that walks in order can step the offsets instead of dividing for each element.

#include <cmath>
#include <cstdint>

#include "base/status_macros.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/layout.h"
#include "engine/backends/portable/movement.h"
#include "engine/backends/portable/scalar.h"
#include "engine/backends/portable/unary.h"

namespace shapeproof {

template <typename T>
struct BinaryFunctor {
  Layout<2> layout;
  BinaryOp op;
  const T* a;
  const T* b;
  T* out;

  int64_t count() const { return layout.count; }
  SP_HOST_DEVICE void At(int64_t i, const Layout<2>::Offsets& at) const {
    out[i] = ApplyBinary(op, a[at[0]], b[at[1]]);
  }
  SP_HOST_DEVICE void operator()(int64_t i) const { At(i, layout.Locate(i)); }
};

template <typename T>
struct PowFunctor {
  Layout<2> layout;
  const T* base;
  const void* exponent;
  DType exponent_dtype;
  bool integer_exponent;
  T* out;

  int64_t count() const { return layout.count; }
  int64_t cost() const { return 16; }
  SP_HOST_DEVICE void At(int64_t i, const Layout<2>::Offsets& at) const {
    if constexpr (std::is_integral_v<T>) {
      if (integer_exponent) {
        out[i] = IntegerPower(base[at[0]], LoadAs<int64_t>(exponent_dtype, exponent, at[1]));
        return;
      }
    }
    const auto power = LoadAs<double>(exponent_dtype, exponent, at[1]);
    out[i] = Convert<T>(std::pow(static_cast<double>(base[at[0]]), power));
  }
  SP_HOST_DEVICE void operator()(int64_t i) const { At(i, layout.Locate(i)); }
};

// The orderings for which a comparison is true.
struct Comparison {
  bool less, equal, greater;
};

template <typename T>
struct CompareFunctor {
  Layout<2> layout;
  Comparison wanted;
  const T* a;
  const T* b;
  uint8_t* out;

  int64_t count() const { return layout.count; }
  SP_HOST_DEVICE void At(int64_t i, const Layout<2>::Offsets& at) const {
    const T x = a[at[0]];
    const T y = b[at[1]];
    out[i] = (wanted.less && x < y) || (wanted.equal && x == y) || (wanted.greater && x > y);
  }
  SP_HOST_DEVICE void operator()(int64_t i) const { At(i, layout.Locate(i)); }
};

// The result for none, one and two true operands.
using TruthTable = std::array<uint8_t, 3>;

struct LogicFunctor {
  Layout<2> layout;
  TruthTable table;
  const uint8_t* a;
  const uint8_t* b;
  uint8_t* out;

  int64_t count() const { return layout.count; }
  SP_HOST_DEVICE void At(int64_t i, const Layout<2>::Offsets& at) const {
    out[i] = table[(a[at[0]] != 0 ? 1 : 0) + (b[at[1]] != 0 ? 1 : 0)];
  }
  SP_HOST_DEVICE void operator()(int64_t i) const { At(i, layout.Locate(i)); }
};

struct WhereFunctor {
  Layout<3> layout;
  const uint8_t* condition;
  const void* if_true;
  const void* if_false;
  void* out;
  int bytes;

  int64_t count() const { return layout.count; }
  SP_HOST_DEVICE void At(int64_t i, const Layout<3>::Offsets& at) const {
    const bool holds = condition[at[0]] != 0;
    CopyElement(bytes, holds ? if_true : if_false, holds ? at[1] : at[2], out, i);
  }
  SP_HOST_DEVICE void operator()(int64_t i) const { At(i, layout.Locate(i)); }
};

inline Layout<2> PairLayout(const KernelCall& call) {
  return BroadcastLayout(call.outputs[0].shape, call.inputs[0].shape, call.inputs[1].shape);
}

template <typename T>
BinaryFunctor<T> DescribeBinary(BinaryOp op, const DeviceTensor& a, const DeviceTensor& b,
                                const DeviceTensor& out) {
  return {BroadcastLayout(out.shape, a.shape, b.shape), op, Elements<T>(a), Elements<T>(b),
          Elements<T>(out)};
}

// Folds any number of inputs from the left, in the output's memory.
template <typename T, typename Launcher>
absl::Status RunArithmetic(Launcher& launcher, BinaryOp op, const KernelCall& call) {
  const std::vector<DeviceTensor>& in = call.inputs;
  const DeviceTensor& out = call.outputs[0];
  if (in.size() == 1) return launcher.Run(BroadcastCopy(in[0], out));
  SP_RETURN_IF_ERROR(
      launcher.Run(call.memo.Get([&] { return DescribeBinary<T>(op, in[0], in[1], out); })));
  for (size_t i = 2; i < in.size(); ++i) {
    SP_RETURN_IF_ERROR(launcher.Run(DescribeBinary<T>(op, out, in[i], out)));
  }
  return absl::OkStatus();
}

template <typename Launcher>
LaunchFunction MakeArithmetic(Launcher& launcher, const KernelRequest& request, BinaryOp op) {
  const NodeAttributes attributes = AttributesOf(request);
  if (attributes.Flag("fmod")) op = BinaryOp::kTruncatedMod;
  if (attributes.Text("direction") == "LEFT") op = BinaryOp::kShiftLeft;
  return NumberTypes::Running(request, [&launcher, op]<typename T>(T, const KernelCall& call) {
    return RunArithmetic<T>(launcher, op, call);
  });
}

template <typename Launcher>
LaunchFunction MakeMean(Launcher& launcher, const KernelRequest& request) {
  return FloatTypes::Running(request, [&launcher]<typename T>(T, const KernelCall& call) {
    SP_RETURN_IF_ERROR(RunArithmetic<T>(launcher, BinaryOp::kAdd, call));
    const UnaryFunction share = {UnaryOp::kDivide, static_cast<float>(call.inputs.size())};
    return launcher.Run(DescribeUnary<T>(share, call.outputs[0], call.outputs[0]));
  });
}

// An activation whose second input is a bias to add first, or a factor for the result.
template <typename Launcher>
LaunchFunction MakePairedActivation(Launcher& launcher, const KernelRequest& request, UnaryOp op,
                                    bool gates) {
  if (InputDType(request, 1) == DType::kUnknown) return nullptr;
  return FloatTypes::Running(request, [&launcher, gates,
                                       function = FunctionOf(op, request)]<typename T>(
                                          T, const KernelCall& call) {
    const DeviceTensor &a = call.inputs[0], &b = call.inputs[1], &out = call.outputs[0];
    if (!gates) SP_RETURN_IF_ERROR(launcher.Run(DescribeBinary<T>(BinaryOp::kAdd, a, b, out)));
    SP_RETURN_IF_ERROR(launcher.Run(DescribeUnary<T>(function, gates ? a : out, out)));
    return gates ? launcher.Run(DescribeBinary<T>(BinaryOp::kMul, out, b, out)) : absl::OkStatus();
  });
}

template <typename Launcher>
LaunchFunction MakePow(Launcher& launcher, const KernelRequest& request) {
  if (!IsConvertible(InputDType(request, 1))) return nullptr;
  return WideTypes::Describing(launcher, request, []<typename T>(T, const KernelCall& call) {
    const DeviceTensor& exponent = call.inputs[1];
    return PowFunctor<T>{
        PairLayout(call), Elements<T>(call.inputs[0]), exponent.data,
        exponent.dtype,   IsIntegral(exponent.dtype),  Elements<T>(call.outputs[0])};
  });
}

template <typename Launcher>
LaunchFunction MakeCompare(Launcher& launcher, const KernelRequest& request, Comparison wanted) {
  return NumberTypes::Describing(
      launcher, request, [wanted]<typename T>(T, const KernelCall& call) {
        return CompareFunctor<T>{PairLayout(call), wanted, Elements<T>(call.inputs[0]),
                                 Elements<T>(call.inputs[1]), Elements<uint8_t>(call.outputs[0])};
      });
}

template <typename Launcher>
LaunchFunction MakeLogic(Launcher& launcher, const KernelRequest& request, TruthTable table) {
  if (InputDType(request, 0) != DType::kBool) return nullptr;
  return Launching(launcher, [table](const KernelCall& call) {
    return LogicFunctor{PairLayout(call), table, Elements<uint8_t>(call.inputs[0]),
                        Elements<uint8_t>(call.inputs[1]), Elements<uint8_t>(call.outputs[0])};
  });
}

inline WhereFunctor DescribeWhere(const KernelCall& call) {
  const std::vector<DeviceTensor>& in = call.inputs;
  return {BroadcastLayout(call.outputs[0].shape, in[0].shape, in[1].shape, in[2].shape),
          Elements<uint8_t>(in[0]),
          in[1].data,
          in[2].data,
          call.outputs[0].data,
          ElementBytes(in[1].dtype)};
}

}  // namespace shapeproof
