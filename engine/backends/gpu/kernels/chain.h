// Chains of element-wise operators, run on a stack that stays in registers.
#pragma once

#include <cmath>

#include "engine/backends/fused_steps.h"
#include "engine/backends/gpu/kernels/floats.h"
#include "engine/backends/gpu/kernels/walk.h"
#include "engine/backends/portable/scalar.h"

namespace shapeproof::gpu {

struct Chain {
  // A tree with n leaves needs at most log2(n) + 1 places, if its deeper side goes first.
  static constexpr int kDepth = 4;
  static constexpr int kMaxInputs = fused::kMaxOperands / 2;
  static_assert(kMaxInputs < 1 << kDepth);

  struct Input {
    Floats floats;
    Walk walk;             // Over packs.
    bool repeats = false;  // One element stands for a whole pack.
  };

  struct Instruction {
    enum Kind : uint8_t { kPush, kCombine, kCombineSwapped, kCombineWithNumber, kCurve };

    Kind kind;
    uint8_t code;  // An input, an Opcode or a Curve.
    float number;
  };

  Floats out;
  int size = 0;
  Instruction code[fused::kMaxOperands] = {};
  Input inputs[kMaxInputs] = {};
};

template <int N>
SP_DEVICE void ApplyCurve(fused::Curve curve, Pack<float, N>& pack) {
  using enum fused::Curve;
  const auto map = [&](auto function) {
    SP_UNROLL for (int i = 0; i < N; ++i) pack.at[i] = function(pack.at[i]);
  };
  switch (curve) {
    case kNeg:
      return map([](float x) { return -x; });
    case kAbs:
      return map([](float x) { return std::fabs(x); });
    case kRelu:
      return map([](float x) { return MaxOrNan(x, 0.0F); });
    case kSigmoid:
      return map([](float x) { return Sigmoid(x); });
    case kTanh:
      return map([](float x) { return std::tanh(x); });
    case kErf:
      return map([](float x) { return std::erf(x); });
    case kExp:
      return map([](float x) { return std::exp(x); });
    case kSqrt:
      return map([](float x) { return std::sqrt(x); });
    case kReciprocal:
      return map([](float x) { return 1 / x; });
    case kSquare:
      return map([](float x) { return x * x; });
    case kCube:
      return map([](float x) { return x * x * x; });
    case kGelu:
      return map([](float x) { return 0.5F * x * (1 + std::erf(x * 0.70710678F)); });
    case kTanhGelu:
      return map([](float x) {
        return 0.5F * x * (1 + std::tanh(0.79788456F * (x + 0.044715F * x * x * x)));
      });
    case kSilu:
      return map([](float x) { return x * Sigmoid(x); });
    case kSin:
      return map([](float x) { return std::sin(x); });
    case kCos:
      return map([](float x) { return std::cos(x); });
    case kHardSwish:
      return map([](float x) { return x * MinOrNan(MaxOrNan(x * (1.0F / 6) + 0.5F, 0.0F), 1.0F); });
  }
}

template <int N>
SP_DEVICE Pack<float, N> Combined(fused::Opcode op, Pack<float, N> a, const Pack<float, N>& b) {
  using enum fused::Opcode;
  const auto zip = [&](BinaryOp binary) {
    SP_UNROLL for (int i = 0; i < N; ++i) a.at[i] = ApplyBinary(binary, a.at[i], b.at[i]);
    return a;
  };
  return op == kAdd    ? zip(BinaryOp::kAdd)
         : op == kMul  ? zip(BinaryOp::kMul)
         : op == kMax  ? zip(BinaryOp::kMax)
         : op == kMin  ? zip(BinaryOp::kMin)
         : op == kLeak ? zip(BinaryOp::kPRelu)
         : op == kSub  ? zip(BinaryOp::kSub)
                       : zip(BinaryOp::kDiv);
}

template <int N>
SP_DEVICE Pack<float, N> Repeated(float value) {
  Pack<float, N> pack;
  SP_UNROLL for (int i = 0; i < N; ++i) pack.at[i] = value;
  return pack;
}

// An item is N neighbours of the output.
template <int N>
struct RunChain : Items {
  Chain chain;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    using Instruction = Chain::Instruction;
    const int item = ItemOf(thread);
    if (item < 0) return;
    Pack<float, N> stack[Chain::kDepth] = {};  // The top is first.
    for (int step = 0; step < chain.size; ++step) {
      const auto [kind, code, number] = chain.code[step];
      if (kind == Instruction::kPush) {
        SP_UNROLL for (int i = Chain::kDepth - 1; i > 0; --i) stack[i] = stack[i - 1];
        const Chain::Input& input = chain.inputs[code];
        const int offset = input.walk.At(item);
        stack[0] = input.repeats ? Repeated<N>(input.floats[offset]) : input.floats.Load<N>(offset);
      } else if (kind == Instruction::kCurve) {
        ApplyCurve(static_cast<fused::Curve>(code), stack[0]);
      } else if (kind == Instruction::kCombineWithNumber) {
        stack[0] = Combined(static_cast<fused::Opcode>(code), stack[0], Repeated<N>(number));
      } else {
        const auto op = static_cast<fused::Opcode>(code);
        stack[0] = kind == Instruction::kCombine ? Combined(op, stack[1], stack[0])
                                                 : Combined(op, stack[0], stack[1]);
        SP_UNROLL for (int i = 1; i + 1 < Chain::kDepth; ++i) stack[i] = stack[i + 1];
      }
    }
    chain.out.Store(item * N, stack[0]);
  }
};

using ChainKernels = KernelList<RunChain<1>, RunChain<4>, RunChain<8>>;

}  // namespace shapeproof::gpu
