#include <map>
#include <utility>

#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/pattern.h"
#include "engine/compile/fusion/strided_view.h"

namespace shapeproof::passes {
namespace {

using fused::Curve;
using fused::Opcode;

// Operands count up from 0 for the inputs, and down from -1 for the instructions.
struct Instruction {
  Opcode op;
  int64_t first, second;
};

struct Input {
  ValueId id;
  std::optional<StridedView> view;  // Nothing if it is read as it is.
};

struct Chain {
  size_t size() const { return inputs.size() + code.size(); }

  // Each of these returns the operand that it adds.
  int64_t Add(Opcode op, int64_t first, int64_t second) {
    code.push_back({op, first, second});
    return -std::ssize(code);
  }

  int64_t Add(const Chain& other) {
    const auto moved = [&, inputs_before = std::ssize(inputs),
                        code_before = std::ssize(code)](int64_t operand) {
      return operand >= 0 ? operand + inputs_before : operand - code_before;
    };
    inputs.insert(inputs.end(), other.inputs.begin(), other.inputs.end());
    for (const auto& [op, first, second] : other.code)
      Add(op, moved(first), op == Opcode::kCurve ? second : moved(second));
    return other.code.empty() ? std::ssize(inputs) - 1 : -std::ssize(code);
  }

  std::vector<Input> inputs;
  std::vector<Instruction> code = {};
};

// A step by itself takes at most this many operands: a clamp has an input, two bounds and two
// instructions.
constexpr size_t kStepOperands = 5;

std::optional<Opcode> BinaryOpcode(const Step& step) {
  constexpr std::pair<const char*, Opcode> kOps[] = {
      {"Add", Opcode::kAdd}, {"Sum", Opcode::kAdd}, {"Sub", Opcode::kSub}, {"Mul", Opcode::kMul},
      {"Div", Opcode::kDiv}, {"Max", Opcode::kMax}, {"Min", Opcode::kMin}};
  for (const auto& [name, op] : kOps) {
    if (IsOp(step, name) && step.inputs.size() == 2) return op;
  }
  return std::nullopt;
}

class ChainPass {
 public:
  void Visit(Rewriter& rewriter, Step& step) {
    if (!rewriter.IsFusable(step.outputs[0])) return;
    const std::optional<Opcode> binary = BinaryOpcode(step);
    const float exponent = IsOp(step, "Pow") ? rewriter.Scalar(step.inputs[1]).value_or(0) : 0;
    const bool power = exponent == 2 || exponent == 3;
    const bool leaks = IsOp(step, "LeakyRelu");
    if (!binary && !power && !leaks && !IsOp(step, kActivation)) return;
    const ValueId output = step.outputs[0];
    Chain chain;
    const auto read = [&](ValueId id) {
      return chain.Add(ChainOf(rewriter, id, output, chain.size()));
    };
    int64_t last = read(step.inputs[0]);
    if (binary) chain.Add(*binary, last, read(step.inputs[1]));
    if (leaks) {
      const StoredTensor slope = FloatConstant({}, {AttributesOf(step).Float("alpha")});
      chain.Add(Opcode::kLeak, last, read(rewriter.AddConstant(output, slope)));
    }
    if (power)
      chain.Add(Opcode::kCurve, last,
                static_cast<int64_t>(exponent == 2 ? Curve::kSquare : Curve::kCube));
    for (const auto& [name, op] : {std::pair{"low", Opcode::kMax}, {"high", Opcode::kMin}}) {
      if (const auto* bound = FindAttribute<float>(step.attributes, name)) {
        last = chain.Add(op, last, read(rewriter.AddConstant(output, FloatConstant({}, {*bound}))));
      }
    }
    if (const auto* curve = FindAttribute<int64_t>(step.attributes, "curve"))
      chain.Add(Opcode::kCurve, last, *curve);
    Write(rewriter, chain, step);
    chains_[output] = std::move(chain);
  }

 private:
  // The chain that makes the value, if it can be taken over; or else one that only reads the value.
  Chain ChainOf(const Rewriter& rewriter, ValueId id, ValueId output, size_t operands_used) const {
    if (Match(rewriter, id, Both(Sole(Op(fused::kElementwise)), ShapedLike(output))) != nullptr) {
      const Chain& chain = chains_.at(id);
      if (operands_used + chain.size() + kStepOperands <= fused::kMaxOperands) return chain;
    }
    const StridedView view = StridedView::Of(rewriter, id);
    // A transposition is quicker done in tiles, by a step of its own.
    if (view.base == id || !view.StepsByAtMostOne()) return {{{id, std::nullopt}}};
    return {{{id, view.BroadcastTo(rewriter, id, rewriter.ShapeOf(output))}}};
  }

  static void Write(const Rewriter& rewriter, const Chain& chain, Step& step) {
    const auto number = [&](int64_t operand) {
      return operand >= 0 ? operand : std::ssize(chain.inputs) - 1 - operand;
    };
    std::vector<int64_t> code;
    for (const auto& [op, first, second] : chain.code) {
      code.insert(code.end(), {static_cast<int64_t>(op), number(first),
                               op == Opcode::kCurve ? second : number(second)});
    }
    Become(step, fused::kElementwise, {}, {{"code", code}});
    for (const auto& [id, view] : chain.inputs) {
      const bool in_order = view ? view->IsContiguous() : rewriter.SameShape(id, step.outputs[0]);
      if (step.in_place < 0 && in_order) step.in_place = static_cast<int>(step.inputs.size());
      if (view) SetStridedParams(step, step.inputs.size(), view->offset, view->Pieces());
      step.inputs.push_back(view ? view->base : id);
    }
  }

  std::map<ValueId, Chain> chains_;
};

}  // namespace

void FuseElementwise(Program& program) {
  ChainPass pass;
  Rewriter::Sweep(program, [&](Rewriter& rewriter, Step& step) { pass.Visit(rewriter, step); });
}

}  // namespace shapeproof::passes
