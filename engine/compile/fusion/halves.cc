// Gives each f16 and bf16 value an f32 twin, and moves the arithmetic to the twins. A Cast joins
// the two, and is dropped unless something reads its result. So a chain is rounded once, at its
// end, and the other passes see it as f32.

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "engine/backends/fused_steps.h"
#include "engine/backends/portable/widening.h"
#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/rewriter.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof::passes {
namespace {

bool IsNamed(const Step& step, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, step.op) != ops.end();
}

bool IsCasting(const Step& step) { return IsNamed(step, {"Cast", "CastLike"}); }

// Null for a step that runs no operator, and for control flow.
const Rule* RuleOfItsNode(const Step& step) {
  if (step.kind == StepKind::kCheck || step.kind == StepKind::kFormula) return nullptr;
  const absl::StatusOr<NodeRole> role = RoleOf(*step.node);
  return role.ok() ? role->rule : nullptr;
}

bool IsPointwise(const Step& step) {
  const Rule* rule = RuleOfItsNode(step);
  return (rule != nullptr && rule->is_elementwise()) || IsCasting(step) || step.op == "Clip";
}

bool OnlyMoves(const Step& step) {
  const Rule* rule = RuleOfItsNode(step);
  return rule != nullptr && (rule->is_view() || rule->moves_data() ||
                             IsNamed(step, {"Concat", "Pad", "Gather", "Tile"}));
}

// Whether a last bit of an input can change the result by much more than that.
bool Jumps(const Program& program, const Step& step) {
  if (!IsPointwise(step) || step.op == "IsNaN") return false;
  const auto is_float = [&](ValueId id) {
    return id == kNoValue || IsFloat(program.values[id].type.dtype);
  };
  if (std::ranges::none_of(step.inputs, is_float)) return false;
  return !std::ranges::all_of(step.outputs, is_float) ||
         IsNamed(step, {"Floor", "Ceil", "Round", "Sign", "Mod", "ThresholdedRelu", "Shrink"});
}

int FirstPastOf(const Step& step) {
  const auto* attention = fused::FindAttentionOperator(step.node->domain, step.op);
  return attention != nullptr ? attention->first_past : -1;
}

// Whether it gives floats that vary smoothly with its inputs, at shapes that those do not decide.
bool IsSmooth(const Program& program, const Step& step) {
  if (step.kind != StepKind::kKernel || IsCasting(step)) return false;
  if (IsPointwise(step)) return !Jumps(program, step);
  // clang-format off
  return IsNamed(step, {
      "MatMul", "Gemm", "FusedMatMul", "MatMulNBits", "Einsum", "Conv", "ConvTranspose",
      "Softmax", "LogSoftmax",
      "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceSumSquare",
      "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "Gelu", "FastGelu", "BiasGelu",
      "QuickGelu", "BatchNormalization", "InstanceNormalization", "GroupNormalization",
      "LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization",
      "SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "RotaryEmbedding"}) ||
      (step.op == "MaxPool" && step.outputs.size() == 1) || FirstPastOf(step) > 0;
  // clang-format on
}

// Whether the prover knows anything of a float tensor's elements.
bool IsTrackedFloat(const TensorInfo& type) {
  const auto& chain = type.contents.chain;
  return type.contents.floats != nullptr ||
         (chain != nullptr && (chain->range.has_value() || chain->moved != nullptr));
}

// The values that must be rounded as the specification says, and the steps that make them so: all
// that the prover can follow on the way to a comparison, an integer, a size or a check.
struct ExactRoundings {
  explicit ExactRoundings(const Program& program)
      : values(program.values.size()), steps(program.steps.size()) {
    for (size_t i = steps.size(); i-- > 0;) {
      const Step& step = program.steps[i];
      const bool passes_on = (IsPointwise(step) && step.op != "IsNaN") || OnlyMoves(step);
      const auto is_followed = [&](ValueId id) {
        return id != kNoValue && values[id] &&
               (passes_on || IsTrackedFloat(program.values[id].type));
      };
      steps[i] = Jumps(program, step) || !step.bodies.empty() ||
                 std::ranges::any_of(step.outputs, is_followed);
      const bool may_decide = !passes_on && (step.op == "IsNaN" || !IsSmooth(program, step));
      for (const ValueId id : step.inputs) {
        if (id == kNoValue) continue;
        if (steps[i] || (may_decide && IsTrackedFloat(program.values[id].type))) values[id] = true;
      }
    }
  }

  std::vector<bool> values;  // By ValueId.
  std::vector<bool> steps;
};

class HalfWidener {
 public:
  explicit HalfWidener(Program& program)
      : program_(program),
        twins_(program.values.size(), kNoValue),
        computed_wide_(program.values.size()),
        is_weights_of_softmax_(program.values.size()) {}

  void Run() {
    const ExactRoundings exact(program_);
    std::vector<Step> steps = std::exchange(program_.steps, {});
    for (size_t i = 0; i < steps.size(); ++i) {
      const bool launches = steps[i].kind == StepKind::kKernel || steps[i].kind == StepKind::kView;
      if (launches && !exact.steps[i]) {
        Visit(std::move(steps[i]));
      } else {
        program_.steps.push_back(std::move(steps[i]));
      }
    }
    program_.DropDeadSteps();
  }

 private:
  DType DTypeOf(ValueId id) const { return program_.values[id].type.dtype; }
  bool IsNarrow(ValueId id) const { return id != kNoValue && IsHalf(DTypeOf(id)); }
  bool IsReturned(ValueId id) const { return std::ranges::count(program_.outputs, id) > 0; }

  void Visit(Step step) {
    if (step.op == "Softmax") is_weights_of_softmax_[step.outputs[0]] = true;
    if (IsCasting(step)) return VisitCast(std::move(step));
    if (std::ranges::any_of(step.inputs, [&](ValueId id) { return IsNarrow(id); })) {
      if (OnlyMoves(step)) return VisitMove(std::move(step));
      if (IsSmooth(program_, step)) return Widen(step, /*replaces=*/true);
    }
    program_.steps.push_back(std::move(step));
  }

  void VisitCast(Step step) {
    const ValueId from = step.inputs[0], to = step.outputs[0];
    if (IsNarrow(from) && DTypeOf(from) == DTypeOf(to)) {
      BecomeView(step, from);
      return VisitMove(std::move(step));
    }
    if (computed_wide_[from] && DTypeOf(to) == DType::kF32 && !IsReturned(to)) {
      BecomeView(step, twins_[from]);
    }
    // Exporters take the softmax of attention in f32. Nothing there can overflow a half, so the
    // arithmetic after it may skip the rounding, although a Cast back may not.
    if (is_weights_of_softmax_[from] && DTypeOf(from) == DType::kF32 && IsNarrow(to)) {
      twins_[to] = from;
    }
    is_weights_of_softmax_[to] = is_weights_of_softmax_[from] && DTypeOf(to) == DType::kF32;
    program_.steps.push_back(std::move(step));
  }

  // What is stored narrow, such as a table or a cache, is picked from and joined as it is. Its
  // views and transposes are made in both forms, so that fused steps can read through them.
  void VisitMove(Step step) {
    const auto is_computed = [&](ValueId id) {
      return !IsNarrow(id) || computed_wide_[id] || program_.values[id].constant.has_value();
    };
    const bool of_computed = std::ranges::all_of(step.inputs, is_computed) &&
                             std::ranges::any_of(step.inputs, [&](ValueId id) {
                               return id != kNoValue && computed_wide_[id];
                             });
    if (of_computed) return Widen(step, /*replaces=*/true);
    const bool reads_all = step.kind == StepKind::kView || IsNamed(step, {"Transpose", "Expand"});
    if (reads_all && !program_.values[step.inputs[0]].constant) Widen(step, /*replaces=*/false);
    program_.steps.push_back(std::move(step));
  }

  // Adds the step's f32 form. If that replaces it, its outputs are rounded from their twins.
  void Widen(const Step& step, bool replaces) {
    Step wide = step;
    // An attention keeps its caches narrow.
    const int past = FirstPastOf(step);
    const auto is_cache = [&](int position, int first) {
      return past > 0 && (position == first || position == first + 1);
    };
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      if (IsNarrow(step.inputs[i]) && !is_cache(i, past))
        wide.inputs[i] = TwinToRead(step.inputs[i], step.node);
    }
    std::vector<ValueId> widened;
    for (int i = 0; i < std::ssize(step.outputs); ++i) {
      if (!IsNarrow(step.outputs[i]) || is_cache(i, 1)) continue;
      wide.outputs[i] = AddTwin(step.outputs[i]);
      if (replaces) widened.push_back(step.outputs[i]);
    }
    program_.steps.push_back(std::move(wide));
    for (const ValueId id : widened) {
      computed_wide_[id] = true;
      AddCast(twins_[id], id, step.node);
    }
  }

  ValueId TwinToRead(ValueId id, const Node* node) {
    if (twins_[id] != kNoValue) return twins_[id];
    const ValueId twin = AddTwin(id);
    if (const std::optional<StoredTensor>& constant = program_.values[id].constant) {
      const auto load = [narrow = *constant] { return LoadConverted(narrow, DType::kF32); };
      program_.values[twin].constant = StoredTensor{DType::kF32, constant->shape, load};
    } else {
      AddCast(id, twin, node);
    }
    return twin;
  }

  ValueId AddTwin(ValueId id) {
    const ProgramValue& narrow = program_.values[id];
    program_.values.push_back(
        {.name = narrow.name, .type = {DType::kF32, narrow.type.shape}, .narrow_form = id});
    return twins_[id] = static_cast<ValueId>(program_.values.size()) - 1;
  }

  void AddCast(ValueId from, ValueId to, const Node* node) {
    program_.steps.push_back(CastStep(from, to, DTypeOf(to), node));
  }

  Program& program_;
  // By the ValueId of a value that was there before the pass.
  std::vector<ValueId> twins_;
  std::vector<bool> computed_wide_;  // The value is rounded from its twin, by a Cast of this pass.
  std::vector<bool> is_weights_of_softmax_;
};

}  // namespace

void WidenHalves(Program& program) {
  const auto is_half = [](const ProgramValue& value) { return IsHalf(value.type.dtype); };
  if (program.WidensHalves() && std::ranges::any_of(program.values, is_half)) {
    HalfWidener(program).Run();
  }
}

}  // namespace shapeproof::passes
