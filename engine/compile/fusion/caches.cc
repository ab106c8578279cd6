#include <algorithm>
#include <set>

#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/pattern.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof::passes {
namespace {

// Whether the step appends rows to a batch of matrices.
bool AppendsRows(const Program& program, const Step& step) {
  if (!IsOp(step, "Concat") || step.inputs.size() != 2) return false;
  const Exprs& shape = *program.values[step.outputs[0]].type.shape;
  return step.params.at("axis")[0].Is(std::ssize(shape) - 2);
}

// Strides count elements, so those of a cast's output serve for its input.
void ReadNarrowTokens(Rewriter& rewriter, Step& step) {
  if (!IsOp(step, fused::kAttention)) return;
  for (const auto& [which, along] : {std::pair{fused::kKeys, -2}, {fused::kValues, -1}}) {
    ValueId narrow = kNoValue;
    if (Sole(Op("Cast", {Bind(narrow)}))(rewriter, step.inputs[which]) &&
        IsHalf(rewriter.DTypeOf(narrow)) &&
        step.params.at(fused::InputParam("strides", which)).end()[along].Is(1)) {
      step.inputs[which] = narrow;
    }
  }
}

}  // namespace

void FuseCaches(Program& program) {
  if (!program.CanFuse(fused::kFullAttention)) return;
  Rewriter::Sweep(program, ReadNarrowTokens);
  // The rest is no sweep, since the Concat must go although the graph returns its output.
  std::vector<int> reads = program.CountReads();
  for (const ValueId id : program.outputs) --reads[id];
  std::vector<const Step*> joins(program.values.size());
  std::set<ValueId> taken;
  for (Step& step : program.steps) {
    if (AppendsRows(program, step) && reads[step.outputs[0]] == 1) joins[step.outputs[0]] = &step;
    if (!IsOp(step, fused::kAttention)) continue;
    const Step *keys = joins[step.inputs[fused::kKeys]],
               *values = joins[step.inputs[fused::kValues]];
    if (keys == nullptr || values == nullptr) continue;
    step.inputs[fused::kKeys] = keys->inputs[0];
    step.inputs[fused::kValues] = values->inputs[0];
    for (const Step* join : {keys, values}) {
      step.inputs.push_back(join->inputs[1]);
      step.outputs.push_back(join->outputs[0]);
      taken.insert(join->outputs[0]);
    }
  }
  std::erase_if(program.steps, [&](const Step& step) {
    return IsOp(step, "Concat") && taken.contains(step.outputs[0]);
  });
}

}  // namespace shapeproof::passes
