// Runs a chain of element-wise operators on one block at a time, so that what lies between them
// never leaves the L1 cache.

#include <algorithm>
#include <array>
#include <vector>

#include "engine/backends/cpu/fused_kernels.h"

namespace shapeproof {
namespace {

constexpr int64_t kBlock = 256;

struct Instruction {
  UnaryRow curve;  // Null for a binary one.
  BinaryRow binary;
  int64_t first, second;
};

struct Input {
  const float* data;
  Layout<1> layout;
};

// The input's elements from `begin` on: in place if they lie in one run, or else copied to `room`.
RowOperand Read(const CpuContext& cpu, const Input& input, int64_t begin, int64_t size,
                float* room) {
  const Layout<1>& layout = input.layout;
  const int64_t step = layout.inner_strides()[0];
  if (step == 0 || step == 1) {
    if (layout.rank == 1) return {input.data + begin * step, step == 0};
    if (begin % layout.inner_dim() + size <= layout.inner_dim())
      return {input.data + layout.Locate(begin)[0], step == 0};
  }
  CopyOut(cpu, input.data, layout, begin, begin + size, room);
  return {room, false};
}

void RunRange(const CpuContext& cpu, const std::vector<Instruction>& code,
              const std::vector<Input>& inputs, int64_t begin, int64_t end, float* out) {
  alignas(64) float rooms[fused::kMaxOperands][kBlock];
  std::array<RowOperand, fused::kMaxOperands> operands;
  for (; begin < end; begin += kBlock) {
    const int64_t size = std::min(kBlock, end - begin);
    size_t next = 0;
    for (; next < inputs.size(); ++next)
      operands[next] = Read(cpu, inputs[next], begin, size, rooms[next]);
    for (const Instruction& instruction : code) {
      float* result = &instruction == &code.back() ? out + begin : rooms[next];
      const RowOperand first = operands[instruction.first];
      if (instruction.curve == nullptr) {
        instruction.binary(first, operands[instruction.second], result, size);
      } else {
        if (first.repeats) std::fill_n(result, size, *first.data);
        instruction.curve(first.repeats ? result : first.data, result, size);
      }
      operands[next++] = {result, false};
    }
  }
}

std::vector<Input> InputsOf(const KernelCall& call) {
  std::vector<Input> inputs;
  inputs.reserve(call.inputs.size());
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const StridedOperand operand = StridedOperand::Of(call, i);
    inputs.push_back({Elements<float>(call.inputs[i]) + operand.offset,
                      Layout<1>::Of(operand.dims, {operand.strides})});
  }
  return inputs;
}

}  // namespace

KernelOr CreateFusedElementwise(const CpuContext& cpu, const KernelRequest& request) {
  const auto& words = AttributesOf(request).List("code");
  std::vector<Instruction> code;
  for (size_t i = 0; i < words.size(); i += fused::kInstructionSize) {
    const auto op = static_cast<fused::Opcode>(words[i]);
    const UnaryRow curve = op == fused::Opcode::kCurve
                               ? cpu.rows.find_curve(static_cast<fused::Curve>(words[i + 2]))
                               : nullptr;
    code.push_back({curve, cpu.rows.find_binary(op), words[i + 1], words[i + 2]});
  }
  return KernelOf([&cpu, code](const KernelCall& call) {
    const std::vector<Input>& inputs = call.memo.Get([&] { return InputsOf(call); });
    const int64_t count = inputs[0].layout.count;
    cpu.pool.ForRanges(CeilDiv(count, kBlock), kBlock * std::ssize(code),
                       [&](int64_t begin, int64_t end) {
                         RunRange(cpu, code, inputs, begin * kBlock, std::min(count, end * kBlock),
                                  Elements<float>(call.outputs[0]));
                       });
    return absl::OkStatus();
  });
}

}  // namespace shapeproof
