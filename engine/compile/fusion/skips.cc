#include <algorithm>
#include <utility>

#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/rewriter.h"
#include "engine/compile/skip_norms.h"

namespace shapeproof::passes {
namespace {

void SplitSkipNormAt(Rewriter& rewriter, Step& step) {
  if (step.node == nullptr || step.op != step.node->op || !IsSkipNorm(*step.node)) return;
  const ValueId normed = step.outputs[0];
  if (!rewriter.IsFusable(normed)) return;
  for (size_t i = 1; i < std::min(step.outputs.size(), kSkipSumOutput); ++i) {
    if (rewriter.Reads(step.outputs[i]) > 0) return;
  }
  const Exprs shape = rewriter.ShapeOf(normed);
  const auto sum_of = [&](ValueId a, ValueId b) {
    return Step{.op = "Add", .inputs = {a, b}, .node = step.node};
  };
  const bool centers = step.op == "SkipLayerNormalization";
  // The bias goes first, since it belongs to the product that made the data.
  ValueId sum = step.inputs[0];
  if (const ValueId bias = InputAt(step, centers ? 4 : 3); bias != kNoValue) {
    sum = rewriter.Emit(sum_of(sum, bias), normed, shape);
  }
  Step add = sum_of(sum, step.inputs[1]);
  if (step.outputs.size() > kSkipSumOutput) {
    sum = step.outputs[kSkipSumOutput];
    add.outputs = {sum};
    rewriter.Emit(std::move(add));
  } else {
    sum = rewriter.Emit(std::move(add), normed, shape);
  }
  std::vector<ValueId> inputs = {sum, step.inputs[2]};
  if (centers) inputs.push_back(InputAt(step, 3));
  step.outputs = {normed};
  Become(step, centers ? "LayerNormalization" : "RMSNormalization", std::move(inputs),
         {{"epsilon", AttributesOf(step).Float("epsilon")}});
  step.params["axis"] = {std::ssize(shape) - 1};
}

}  // namespace

void SplitSkipNorms(Program& program) { Rewriter::Sweep(program, SplitSkipNormAt); }

}  // namespace shapeproof::passes
