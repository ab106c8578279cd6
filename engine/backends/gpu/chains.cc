// Fused chains, and casts between floats.

#include <algorithm>

#include "engine/backends/gpu/chain_builder.h"
#include "engine/backends/portable/strided_operand.h"

namespace shapeproof::gpu {
namespace {

// The code of fused::kElementwise. Each operand is used once, so it is a tree.
struct Tree {
  struct Branch {
    fused::Opcode op;
    int64_t first, second;
  };

  Branch BranchAt(int64_t operand) const {
    const int64_t* words = &code[(operand - inputs) * fused::kInstructionSize];
    return {static_cast<fused::Opcode>(words[0]), words[1], words[2]};
  }

  // The places on the stack that the operand takes to work out.
  int Depth(int64_t operand) const {
    if (operand < inputs) return 1;
    const auto [op, first, second] = BranchAt(operand);
    const int left = Depth(first), right = op == fused::Opcode::kCurve ? 0 : Depth(second);
    return left == right ? left + 1 : std::max(left, right);
  }

  void Emit(const KernelCall& call, int64_t operand, ChainBuilder& builder) const {
    if (operand < inputs) {
      const auto [offset, dims, strides] = StridedOperand::Of(call, operand);
      return builder.Push(FloatsOf(call.inputs[operand], offset), Layout<1>::Of(dims, {strides}));
    }
    const auto [op, first, second] = BranchAt(operand);
    if (op == fused::Opcode::kCurve) {
      Emit(call, first, builder);
      return builder.Apply(static_cast<fused::Curve>(second));
    }
    const bool swapped = Depth(second) > Depth(first);
    Emit(call, swapped ? second : first, builder);
    Emit(call, swapped ? first : second, builder);
    builder.Combine(op, swapped);
  }

  int64_t inputs;
  std::vector<int64_t> code;
};

FastKernelOr MakeChain(const Context& context, const KernelRequest& request) {
  const Tree tree = {std::ssize(request.input_dtypes), AttributesOf(request).List("code")};
  return FastKernel{[&context, tree](const KernelCall& call) {
    ChainBuilder builder;
    tree.Emit(call, tree.inputs + std::ssize(tree.code) / fused::kInstructionSize - 1, builder);
    return builder.Launch(context.gpu, FloatsOf(call.outputs[0]));
  }};
}

FastKernelOr MakeFloatCast(const Context& context, const KernelRequest& request) {
  if (!IsComputedInF32(InputDType(request, 0)) || !IsComputedInF32(request.output_dtypes[0])) {
    return FastKernel();
  }
  return FastKernel{[&context](const KernelCall& call) {
    ChainBuilder builder;
    builder.PushDense(FloatsOf(call.inputs[0]), ElementCount(call.inputs[0].shape));
    return builder.Launch(context.gpu, FloatsOf(call.outputs[0]));
  }};
}

}  // namespace

void AddChainKernels(FastKernels& table) {
  table.Add({fused::kElementwise}, MakeChain);
  table.Add({"Cast", "CastLike"}, MakeFloatCast);
}

}  // namespace shapeproof::gpu
