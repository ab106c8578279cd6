#include <algorithm>
#include <cmath>
#include <set>

#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/attention_step.h"
#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/pattern.h"

namespace shapeproof::passes {
namespace {

constexpr size_t kMaxMasks = 3;

// Goes back over products and quotients with a number, and multiplies `scale` by it.
ValueId Unscaled(const Rewriter& rewriter, ValueId id, double& scale) {
  ValueId operand = kNoValue;
  float number = 0;
  const Pattern x = Both(Bind(operand), ShapedLike(id));
  const Pattern factor = Both(BindNumber(number), [&](auto&&...) { return std::isnormal(number); });
  const Step* step =
      Match(rewriter, id, Sole(Either(AnyOrder("Mul", x, factor), Op("Div", {x, factor}))));
  if (step == nullptr) return id;
  scale = step->op == "Mul" ? scale * number : scale / number;
  return operand;
}

std::optional<AttentionParts> MatchScores(const Rewriter& rewriter, ValueId id, size_t masks_left) {
  const auto masked = [&](ValueId input, const ScoreMask& mask) {
    std::optional<AttentionParts> scores = MatchScores(rewriter, input, masks_left - 1);
    if (scores) scores->masks.push_back(mask);
    return scores;
  };
  ValueId a = kNoValue, b = kNoValue;
  float fill = 0;
  const auto is = [&](const Pattern& pattern) {
    return masks_left > 0 && Sole(pattern)(rewriter, id);
  };
  if (is(Op("Add", {Bind(a), Bind(b)}))) {
    const std::optional<AttentionParts> scores = masked(a, ScoreMask::Added(rewriter, b));
    return scores ? scores : masked(b, ScoreMask::Added(rewriter, a));
  }
  if (is(Op("Where", {Bind(a), Bind(b), BindNumber(fill)})))
    return masked(b, {a, {fill, 0}, {0, 1}});
  if (is(Op("Where", {Bind(a), BindNumber(fill), Bind(b)})))
    return masked(b, {a, {0, fill}, {1, 0}});
  double scale = 1;
  const Step* product = Match(rewriter, Unscaled(rewriter, id, scale), Sole(Op("MatMul")));
  if (product == nullptr) return std::nullopt;
  // The kernel scales last, so a product could overflow that the graph keeps in range.
  const auto operand = [&](size_t side) {
    double own = 1;
    const ValueId unscaled = Unscaled(rewriter, product->inputs[side], own);
    if (!IsModerate(own)) return product->inputs[side];
    scale *= own;
    return unscaled;
  };
  const ValueId queries = operand(0);
  const ValueId keys = operand(1);
  return AttentionParts{queries, keys, scale};
}

// The softmax over the last axis that gives the weights, perhaps through Where(IsNaN(it), 0, it).
const Step* MatchSoftmax(const Rewriter& rewriter, ValueId weights, bool& zeroes_nan) {
  ValueId raw = kNoValue;
  const Pattern guarded = Op(
      "Where", {Sole(Op("IsNaN", {Bind(raw)})), Number(0), Both(Same(raw), ShapedLike(weights))});
  zeroes_nan = Sole(guarded)(rewriter, weights) && rewriter.Reads(raw) == 2;
  const Step* softmax = zeroes_nan ? Match(rewriter, raw, Op("Softmax"))
                                   : Match(rewriter, weights, Sole(Op("Softmax")));
  const Exprs last_axis = {std::ssize(rewriter.ShapeOf(weights)) - 1};
  return softmax != nullptr && SameDims(softmax->params.at("axes"), last_axis) ? softmax : nullptr;
}

void FuseProducts(Rewriter& rewriter, MaskTables& tables, Step& mix) {
  bool zeroes_nan = false;
  const Step* softmax = MatchSoftmax(rewriter, mix.inputs[0], zeroes_nan);
  std::optional<AttentionParts> parts =
      softmax != nullptr ? MatchScores(rewriter, softmax->inputs[0], kMaxMasks) : std::nullopt;
  if (!parts) return;
  parts->values = mix.inputs[1];
  for (const ValueId id : {parts->queries, parts->keys, parts->values}) {
    if (rewriter.ShapeOf(id).size() < 2) return;
  }
  if (rewriter.ShapeOf(parts->queries).back().range().low < 1) return;
  parts->length = rewriter.ShapeOf(mix.inputs[0]).back();
  if (zeroes_nan) parts->zeroed = fused::ZeroedRows::kNan;
  BecomeAttention(rewriter, tables, *parts, mix);
}

// PyTorch gives the Attention operator a mask and caches that it has spelled out.
void FuseOperator(Rewriter& rewriter, MaskTables& tables, Step& step) {
  const NodeAttributes attributes = AttributesOf(step);
  const Exprs& scores = step.params.at("scores");
  const std::optional<Shape> sizes =
      Numbers({scores[1], step.params.at("kv_heads")[0], step.params.at("head_size")[0]});
  if (!sizes || std::ranges::min(*sizes) < 1 || step.outputs.size() > 1 ||
      InputAt(step, 4) != kNoValue || InputAt(step, 6) != kNoValue ||
      rewriter.ShapeOf(step.inputs[0]).size() != 4 || !rewriter.IsFusable(step.inputs[2]) ||
      attributes.Flag("is_causal") || attributes.Float("softcap") > 0 ||
      attributes.Int("left_window_size") >= 0 || attributes.Int("right_window_size") >= 0) {
    return;
  }
  const float scale = attributes.Float("scale");
  AttentionParts parts = {.queries = step.inputs[0],
                          .keys = step.inputs[1],
                          .scale = scale != 0 ? scale : 1 / std::sqrt(sizes->back()),
                          .values = step.inputs[2],
                          .length = scores[3],
                          .zeroed = fused::ZeroedRows::kHidden,
                          .group = (*sizes)[0] / (*sizes)[1]};
  if (const ValueId mask = InputAt(step, 3); mask != kNoValue) {
    const Exprs& shape = rewriter.ShapeOf(mask);
    const bool chooses = rewriter.DTypeOf(mask) == DType::kBool;
    // A shorter mask is padded, not broadcast.
    if (shape.empty() || !shape.back().Is(parts.length) || (!chooses && !rewriter.IsFusable(mask)))
      return;
    parts.masks = {chooses ? ScoreMask{mask, {-INFINITY, 0}, {0, 1}}
                           : ScoreMask::Added(rewriter, mask)};
  }
  BecomeAttention(rewriter, tables, parts, step);
}

void GiveOperatorATable(Rewriter& rewriter, MaskTables& tables, Step& step) {
  const auto* attention =
      step.node != nullptr ? fused::FindAttentionOperator(step.node->domain, step.op) : nullptr;
  const ValueId mask = attention != nullptr ? InputAt(step, attention->mask) : kNoValue;
  if (mask == kNoValue || rewriter.ShapeOf(mask).empty()) return;
  const std::optional<MaskTable> table =
      tables.Make(rewriter, mask, step.params.at("scores")[2], rewriter.ShapeOf(mask).back());
  if (!table) return;
  step.inputs[attention->mask] = table->rows;
  step.params[fused::InputParam("tests", attention->mask)] = table->tests;
}

}  // namespace

void FuseAttention(Program& program) {
  const bool is_full = program.CanFuse(fused::kFullAttention);
  MaskTables tables(is_full ? fused::kMaxMaskTests : 0);
  std::set<ValueId> turned;
  Rewriter::Sweep(program, [&](Rewriter& rewriter, Step& step) {
    if (IsOp(step, "MatMul") && rewriter.IsFusable(step.outputs[0]))
      FuseProducts(rewriter, tables, step);
    if (is_full && IsOp(step, "Attention") && rewriter.IsFusable(step.outputs[0]))
      FuseOperator(rewriter, tables, step);
    if (is_full) GiveOperatorATable(rewriter, tables, step);
    if (!IsOp(step, "Transpose") || turned.contains(step.inputs[0])) return;
    if (const Step* attention = Match(rewriter, step.inputs[0], Sole(Op(fused::kAttention)))) {
      turned.insert(step.outputs[0]);
      TakeOverTranspose(rewriter, *attention, step);
    }
  });
}

}  // namespace shapeproof::passes
