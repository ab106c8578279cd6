#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/pattern.h"
#include "engine/compile/fusion/strided_view.h"

namespace shapeproof::passes {
namespace {

constexpr size_t kMaxMasks = 3;

struct Mask {
  ValueId value;
  // For a mask of bool: false, then true.
  std::array<float, 2> constants = {};
  std::array<int64_t, 2> keeps = {1, 1};
};

struct Scores {
  ValueId queries, keys;
  double scale = 1;
  std::vector<Mask> masks = {};  // In the order in which they apply.
};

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

// Exporters turn a mask of bool into one of 0 and -inf, anew in each layer.
Mask AddedMask(const Rewriter& rewriter, ValueId id) {
  Mask mask = {};
  const Pattern choice =
      Op("Where", {Bind(mask.value), BindNumber(mask.constants[1]), BindNumber(mask.constants[0])});
  return choice(rewriter, id) ? mask : Mask{id};
}

std::optional<Scores> MatchScores(const Rewriter& rewriter, ValueId id, size_t masks_left) {
  const auto masked = [&](ValueId input, const Mask& mask) {
    std::optional<Scores> scores = MatchScores(rewriter, input, masks_left - 1);
    if (scores) scores->masks.push_back(mask);
    return scores;
  };
  ValueId a = kNoValue, b = kNoValue;
  float fill = 0;
  const auto is = [&](const Pattern& pattern) {
    return masks_left > 0 && Sole(pattern)(rewriter, id);
  };
  if (is(Op("Add", {Bind(a), Bind(b)}))) {
    const std::optional<Scores> scores = masked(a, AddedMask(rewriter, b));
    return scores ? scores : masked(b, AddedMask(rewriter, a));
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
  return Scores{queries, keys, scale};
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

bool IsMatrices(const StridedView& view) {
  return std::all_of(view.axes.end() - 2, view.axes.end(),
                     [](const auto& axis) { return axis.size() <= 1; });
}

void SetMatrices(Step& step, size_t position, const StridedView& view) {
  std::vector<StridedView::Piece> pieces =
      StridedView{view.base, 0, {view.axes.begin(), view.axes.end() - 2}}.Pieces();
  for (auto axis = view.axes.end() - 2; axis != view.axes.end(); ++axis) {
    pieces.push_back(axis->empty() ? StridedView::Piece{1, 1} : axis->front());
  }
  SetStridedParams(step, position, view.offset, pieces);
}

// Adds an input that is broadcast to matrices of this shape.
bool AddInput(const Rewriter& rewriter, Step& step, ValueId id, Exprs shape, const Expr& rows,
              const Expr& columns) {
  shape.end()[-2] = rows;
  shape.back() = columns;
  const bool is_mask = step.inputs.size() >= fused::kFirstMask;
  std::optional<StridedView> view = StridedView::Of(rewriter, id).BroadcastTo(rewriter, id, shape);
  if (view && (!IsMatrices(*view) ||
               (is_mask && !view->axes.back().empty() && !view->StepsByAtMostOne()))) {
    view = StridedView::Dense(rewriter, id).BroadcastTo(rewriter, id, shape);
  }
  if (!view) return false;
  SetMatrices(step, step.inputs.size(), *view);
  step.inputs.push_back(view->base);
  return true;
}

void FuseProducts(const Rewriter& rewriter, Step& mix) {
  bool zeroes_nan = false;
  const Step* softmax = MatchSoftmax(rewriter, mix.inputs[0], zeroes_nan);
  const std::optional<Scores> scores =
      softmax != nullptr ? MatchScores(rewriter, softmax->inputs[0], kMaxMasks) : std::nullopt;
  if (!scores || !std::isnormal(static_cast<float>(scores->scale))) return;
  const Exprs& queries = rewriter.ShapeOf(scores->queries);
  const Exprs& keys = rewriter.ShapeOf(scores->keys);
  const Exprs& values = rewriter.ShapeOf(mix.inputs[1]);
  if (queries.size() < 2 || keys.size() < 2 || values.size() < 2 || queries.back().range().low < 1)
    return;

  Step step = {.op = fused::kAttention, .outputs = mix.outputs, .node = mix.node};
  const Exprs& shape = rewriter.ShapeOf(mix.outputs[0]);
  const Expr rows = shape.end()[-2];
  const Expr& length = rewriter.ShapeOf(mix.inputs[0]).back();
  bool readable = AddInput(rewriter, step, scores->queries, shape, rows, queries.back()) &&
                  AddInput(rewriter, step, scores->keys, shape, keys.end()[-2], length) &&
                  AddInput(rewriter, step, mix.inputs[1], shape, values.end()[-2], values.back());
  std::vector<float> constants;
  std::vector<int64_t> keeps;
  for (const Mask& mask : scores->masks) {
    readable = readable && AddInput(rewriter, step, mask.value, shape, rows, length);
    constants.insert(constants.end(), mask.constants.begin(), mask.constants.end());
    keeps.insert(keeps.end(), mask.keeps.begin(), mask.keeps.end());
  }
  const StridedView output = StridedView::Dense(rewriter, step.outputs[0]);
  if (!readable || !output.IsUsable()) return;
  SetMatrices(step, step.inputs.size(), output);
  step.attributes = {{"scale", static_cast<float>(scores->scale)},
                     {"zeroes_nan", int64_t{zeroes_nan ? 1 : 0}},
                     {"constants", constants},
                     {"keeps", keeps}};
  mix = std::move(step);
}

// Has the attention write its rows where the Transpose would put them.
void FuseTranspose(const Rewriter& rewriter, Step& transpose, const Step& attention) {
  const std::optional<Shape> perm = Numbers(transpose.params.at("perm"));
  const StridedView turned = StridedView::Dense(rewriter, transpose.outputs[0]);
  if (!perm || perm->back() != std::ssize(*perm) - 1 || !turned.IsUsable()) return;
  StridedView view = turned;
  for (size_t i = 0; i < perm->size(); ++i) view.axes[(*perm)[i]] = turned.axes[i];
  transpose = attention;
  transpose.outputs = {turned.base};
  SetMatrices(transpose, transpose.inputs.size(), view);
}

}  // namespace

void FuseAttention(Program& program) {
  std::set<ValueId> turned;
  Rewriter::Sweep(program, [&](Rewriter& rewriter, Step& step) {
    if (IsOp(step, "MatMul") && rewriter.IsFusable(step.outputs[0])) FuseProducts(rewriter, step);
    if (!IsOp(step, "Transpose") || turned.contains(step.inputs[0])) return;
    if (const Step* attention = Match(rewriter, step.inputs[0], Sole(Op(fused::kAttention)))) {
      turned.insert(step.outputs[0]);
      FuseTranspose(rewriter, step, *attention);
    }
  });
}

}  // namespace shapeproof::passes
