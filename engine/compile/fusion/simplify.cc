#include <algorithm>
#include <cmath>

#include "engine/compile/fusion/lookups.h"
#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/positions.h"
#include "engine/compile/fusion/rewriter.h"

namespace shapeproof::passes {
namespace {

bool ChangesNothing(const Rewriter& rewriter, const Step& step) {
  if (IsOp(step, "Cast") || IsOp(step, "CastLike")) {
    // A cast to a float of 8 bits or fewer may saturate an infinity.
    const DType dtype = rewriter.DTypeOf(step.outputs[0]);
    return rewriter.DTypeOf(step.inputs[0]) == dtype &&
           (BitWidth(dtype) > 8 || dtype == DType::kBool);
  }
  if (IsOp(step, "Concat")) return step.inputs.size() == 1;
  if (!IsOp(step, "Pad")) return false;
  const std::optional<Tensor> pads = rewriter.Load(InputAt(step, 1), DType::kI64);
  return pads &&
         std::count(pads->as<int64_t>(), pads->as<int64_t>() + pads->size(), 0) == pads->size();
}

// Exporters put one on each side of a scatter.
void DropOppositeTransposes(const Rewriter& rewriter, Step& step) {
  const Step* before = rewriter.Maker(step.inputs[0]);
  if (before == nullptr || !IsOp(*before, "Transpose")) return;
  const std::optional<Shape> perm = Numbers(step.params.at("perm"));
  if (!perm) return;
  for (size_t i = 0; i < perm->size(); ++i) {
    if (!before->params.at("perm")[(*perm)[i]].Is(i)) return;
  }
  BecomeView(step, before->inputs[0]);
}

void SpellOutBatchNorm(Rewriter& rewriter, Step& step) {
  const ValueId data = step.inputs[0];
  const Exprs& shape = rewriter.ShapeOf(data);
  if (step.outputs.size() != 1 || !rewriter.IsFusable(data) || shape.size() < 2 ||
      AttributesOf(step).Flag("training_mode")) {
    return;
  }
  std::vector<Tensor> parts;  // Scale, bias, mean, variance.
  for (size_t i = 1; i < step.inputs.size(); ++i) {
    const std::optional<Tensor> part = rewriter.LoadWeights(step.inputs[i]);
    if (!part || part->shape.size() != 1 || part->size() == 0 || !shape[1].Is(part->size())) return;
    parts.push_back(*part);
  }
  const double epsilon = AttributesOf(step).Float("epsilon");
  std::vector<float> factors;
  std::vector<float> terms;
  for (int64_t c = 0; c < parts[0].size(); ++c) {
    const double factor = parts[0].as<float>()[c] / std::sqrt(parts[3].as<float>()[c] + epsilon);
    factors.push_back(static_cast<float>(factor));
    terms.push_back(static_cast<float>(parts[1].as<float>()[c] - parts[2].as<float>()[c] * factor));
    if (!std::isfinite(factors.back()) || !std::isfinite(terms.back())) return;
  }
  Shape channels(shape.size() - 1, 1);
  channels[0] = parts[0].size();
  const ValueId factor = rewriter.AddConstant(step.inputs[1], FloatConstant(channels, factors));
  const ValueId term = rewriter.AddConstant(step.inputs[2], FloatConstant(channels, terms));
  const ValueId scaled =
      rewriter.Emit({.op = "Mul", .inputs = {data, factor}, .node = step.node}, data, shape);
  Become(step, "Add", {scaled, term});
}

}  // namespace

void Simplify(Program& program) {
  Rewriter::Sweep(program, [](Rewriter& rewriter, Step& step) {
    for (ValueId& input : step.inputs) {
      const Step* maker = rewriter.Maker(input);
      if (maker == nullptr || maker->kind != StepKind::kView) continue;
      if (step.kind == StepKind::kView || rewriter.SameShape(input, maker->inputs[0]))
        input = maker->inputs[0];
    }
    if (ChangesNothing(rewriter, step)) BecomeView(step, step.inputs[0]);
    if (IsOp(step, "ScatterND") && OverwritesAll(rewriter, step)) BecomeView(step, step.inputs[2]);
    if (IsOp(step, "Transpose")) DropOppositeTransposes(rewriter, step);
    if (IsOp(step, "BatchNormalization")) SpellOutBatchNorm(rewriter, step);
    if (IsOp(step, "MatMul")) FindLookup(rewriter, step);
  });
}

}  // namespace shapeproof::passes
