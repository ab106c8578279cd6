#include <algorithm>

#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/all_passes.h"
#include "engine/compile/fusion/rewriter.h"

namespace shapeproof::passes {
namespace {

void BecomeNorm(Step& step, std::vector<ValueId> inputs, const Expr& row_size, float epsilon,
                bool centers) {
  inputs.resize(fused::kResidual + 1, kNoValue);
  Become(step, fused::kNorm, std::move(inputs),
         {{"epsilon", epsilon}, {"centers", int64_t{centers ? 1 : 0}}});
  step.params["row_size"] = {row_size};
  step.in_place = fused::kRows;
}

// Whether the value has an element for each place in a row of `data`, and broadcasts over the rows.
bool IsRow(const Rewriter& rewriter, ValueId id, ValueId data, const Expr& row_size) {
  Exprs dims = rewriter.ShapeOf(id);
  dims.erase(dims.begin(), std::ranges::find_if(dims, [](const Expr& dim) { return !dim.Is(1); }));
  const Exprs& shape = rewriter.ShapeOf(data);
  return rewriter.DTypeOf(id) == rewriter.DTypeOf(data) && dims.size() <= shape.size() &&
         Product(dims).Is(row_size) &&
         SameDims(dims, {shape.end() - std::ssize(dims), shape.end()});
}

std::optional<Expr> RowSizeFrom(const Exprs& shape, const Expr& axis) {
  if (!axis.constant()) return std::nullopt;
  const Expr size = Product({shape.begin() + static_cast<int>(*axis.constant()), shape.end()});
  return size.overflowed() ? std::nullopt : std::optional(size);
}

void FuseWhole(const Rewriter& rewriter, Step& step, bool centers) {
  const ValueId data = step.inputs[0];
  const std::optional<Expr> size = RowSizeFrom(rewriter.ShapeOf(data), step.params.at("axis")[0]);
  const auto fits = [&](ValueId id) { return id == kNoValue || IsRow(rewriter, id, data, *size); };
  if (step.outputs.size() != 1 || rewriter.DTypeOf(data) != rewriter.DTypeOf(step.outputs[0]) ||
      !size || !fits(step.inputs[1]) || !fits(InputAt(step, 2)))
    return;
  BecomeNorm(step, step.inputs, *size, AttributeOr(step.attributes, "epsilon", 1e-5F), centers);
}

struct RowMean {
  ValueId of;
  Expr row_size;
};

// A mean over the last axes, which are kept.
std::optional<RowMean> MatchRowMean(const Rewriter& rewriter, ValueId id) {
  const Step* mean = rewriter.MadeBy(id, "ReduceMean");
  if (mean == nullptr) return std::nullopt;
  const Exprs& shape = rewriter.ShapeOf(mean->inputs[0]);
  const Exprs& axes = mean->params.at("axes");  // In order, and each once.
  if (axes.empty() || !axes[0].Is(shape.size() - axes.size()) ||
      rewriter.ShapeOf(id).size() != shape.size())
    return std::nullopt;
  const std::optional<Expr> size = RowSizeFrom(shape, axes[0]);
  return size ? std::optional(RowMean{mean->inputs[0], *size}) : std::nullopt;
}

bool IsSquareOf(const Rewriter& rewriter, ValueId id, ValueId x) {
  if (const Step* product = rewriter.MadeBy(id, "Mul")) return product->inputs == std::vector{x, x};
  const Step* power = rewriter.MadeBy(id, "Pow");
  return power != nullptr && power->inputs[0] == x && rewriter.Scalar(power->inputs[1]) == 2.0F &&
         rewriter.SameShape(id, x);
}

// Makes a norm of a step that divides x by `divisor`, if that is Sqrt(ReduceMean(x * x) + epsilon).
bool FuseDivision(const Rewriter& rewriter, Step& step, ValueId x, ValueId divisor) {
  const Step* root = rewriter.MadeBy(divisor, "Sqrt");
  const Step* sum = root != nullptr ? rewriter.MadeBy(root->inputs[0], "Add") : nullptr;
  for (size_t side = 0; sum != nullptr && side < 2; ++side) {
    const std::optional<float> epsilon = rewriter.Scalar(sum->inputs[side]);
    const std::optional<RowMean> variance = MatchRowMean(rewriter, sum->inputs[1 - side]);
    if (!epsilon || !variance || !IsSquareOf(rewriter, variance->of, x)) continue;
    const Step* difference = rewriter.MadeBy(x, "Sub");
    const std::optional<RowMean> mean =
        difference != nullptr ? MatchRowMean(rewriter, difference->inputs[1]) : std::nullopt;
    const bool centers =
        mean && mean->of == difference->inputs[0] && mean->row_size.Is(variance->row_size);
    BecomeNorm(step, {centers ? mean->of : x}, variance->row_size, *epsilon, centers);
    return true;
  }
  return false;
}

// The value whose reciprocal this is, or kNoValue.
ValueId Inverted(const Rewriter& rewriter, ValueId id) {
  if (const Step* reciprocal = rewriter.MadeBy(id, "Reciprocal")) return reciprocal->inputs[0];
  const Step* quotient = rewriter.MadeBy(id, "Div");
  return quotient != nullptr && rewriter.Scalar(quotient->inputs[0]) == 1.0F ? quotient->inputs[1]
                                                                             : kNoValue;
}

// Takes the gain or the shift into the norm before it.
bool FuseAffine(const Rewriter& rewriter, Step& step, ValueId normed, ValueId row,
                fused::NormInput role) {
  const Step* norm = rewriter.MadeOnlyForReader(normed, fused::kNorm);
  if (norm == nullptr || norm->inputs[role] != kNoValue ||
      norm->inputs[fused::kShift] != kNoValue ||
      !IsRow(rewriter, row, normed, norm->params.at("row_size")[0])) {
    return false;
  }
  std::vector<ValueId> outputs = step.outputs;
  step = *norm;
  step.outputs = std::move(outputs);
  step.inputs[role] = row;
  return true;
}

void FuseNormAt(Rewriter& rewriter, Step& step) {
  if (!rewriter.IsFusable(step.outputs[0])) return;
  if (IsOp(step, "LayerNormalization")) return FuseWhole(rewriter, step, true);
  if (IsOp(step, "RMSNormalization") || IsOp(step, "SimplifiedLayerNormalization"))
    return FuseWhole(rewriter, step, false);
  if (IsOp(step, "Div")) FuseDivision(rewriter, step, step.inputs[0], step.inputs[1]);
  const bool multiplies = IsOp(step, "Mul");
  for (size_t side = 0; side < 2 && (multiplies || IsOp(step, "Add")); ++side) {
    const ValueId one = step.inputs[side];
    const ValueId other = step.inputs[1 - side];
    if (multiplies && FuseDivision(rewriter, step, one, Inverted(rewriter, other))) return;
    if (FuseAffine(rewriter, step, one, other, multiplies ? fused::kGain : fused::kShift)) return;
  }
}

}  // namespace

void FuseNorms(Program& program) { Rewriter::Sweep(program, FuseNormAt); }

}  // namespace shapeproof::passes
