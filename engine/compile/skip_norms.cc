#include "engine/compile/skip_norms.h"

#include <utility>

namespace shapeproof {

bool IsSkipNorm(const Node& node) {
  return node.domain == "com.microsoft" &&
         (node.op == "SkipLayerNormalization" || node.op == "SkipSimplifiedLayerNormalization");
}

bool AppendSkipNorm(const Node& node, const NodeAnalysis& proof, const Formulas& formulas,
                    Lowered& lowered) {
  if (!IsSkipNorm(node) || node.outputs.size() != kSkipSumOutput + 1) return false;
  const ValueId normed = node.outputs[0], sum = node.outputs[kSkipSumOutput];
  Node shortened = node;
  shortened.outputs = {normed, sum};
  std::vector<Step> steps;
  if (!formulas.AppendSteps(shortened, proof, lowered.shaped, steps) ||
      steps.back().kind != StepKind::kKernel) {
    return false;
  }
  Program& program = lowered.program;
  Exprs shape = *program.values[normed].type.shape;
  shape.back() = 1;
  steps.back().outputs = node.outputs;
  for (ValueId& id : steps.back().outputs) {
    if (id != kNoValue) continue;
    id = static_cast<ValueId>(program.values.size());
    program.values.push_back({program.values[normed].name, {DType::kF32, shape}});
  }
  for (Step& step : steps) {
    step.node = &node;
    program.steps.push_back(std::move(step));
  }
  return true;
}

}  // namespace shapeproof
