#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/all_passes.h"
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
  const Step* step = rewriter.MadeOnlyForReader(id, "Mul");
  if (step == nullptr) step = rewriter.MadeOnlyForReader(id, "Div");
  for (size_t side = 0; step != nullptr && side < (step->op == "Mul" ? 2 : 1); ++side) {
    const std::optional<float> number = rewriter.Scalar(step->inputs[1 - side]);
    if (!number || !std::isnormal(*number) || !rewriter.SameShape(id, step->inputs[side])) continue;
    scale = step->op == "Mul" ? scale * *number : scale / *number;
    return step->inputs[side];
  }
  return id;
}

// Exporters turn a mask of bool into one of 0 and -inf, anew in each layer.
Mask AddedMask(const Rewriter& rewriter, ValueId id) {
  const Step* where = rewriter.MadeBy(id, "Where");
  const std::optional<float> if_true =
      where != nullptr ? rewriter.Scalar(where->inputs[1]) : std::nullopt;
  const std::optional<float> if_false = if_true ? rewriter.Scalar(where->inputs[2]) : std::nullopt;
  return if_false ? Mask{where->inputs[0], {*if_false, *if_true}} : Mask{id};
}

std::optional<Scores> MatchScores(const Rewriter& rewriter, ValueId id, size_t masks_left) {
  const auto masked = [&](ValueId input, const Mask& mask) {
    std::optional<Scores> scores = MatchScores(rewriter, input, masks_left - 1);
    if (scores) scores->masks.push_back(mask);
    return scores;
  };
  if (const Step* sum = rewriter.MadeOnlyForReader(id, "Add"); sum != nullptr && masks_left > 0) {
    const std::optional<Scores> scores =
        masked(sum->inputs[0], AddedMask(rewriter, sum->inputs[1]));
    return scores ? scores : masked(sum->inputs[1], AddedMask(rewriter, sum->inputs[0]));
  }
  if (const Step* where = rewriter.MadeOnlyForReader(id, "Where");
      where != nullptr && masks_left > 0) {
    const std::vector<ValueId>& inputs = where->inputs;
    if (const std::optional<float> fill = rewriter.Scalar(inputs[2]))
      return masked(inputs[1], {inputs[0], {*fill, 0}, {0, 1}});
    if (const std::optional<float> fill = rewriter.Scalar(inputs[1]))
      return masked(inputs[2], {inputs[0], {0, *fill}, {1, 0}});
    return std::nullopt;
  }
  double scale = 1;
  const Step* product = rewriter.MadeOnlyForReader(Unscaled(rewriter, id, scale), "MatMul");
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
  const Step* softmax = rewriter.MadeOnlyForReader(weights, "Softmax");
  const Step* where = rewriter.MadeOnlyForReader(weights, "Where");
  zeroes_nan = where != nullptr;
  if (zeroes_nan) {
    const ValueId raw = where->inputs[2];
    const Step* test = rewriter.MadeOnlyForReader(where->inputs[0], "IsNaN");
    if (test == nullptr || test->inputs[0] != raw || rewriter.Scalar(where->inputs[1]) != 0.0F ||
        rewriter.Reads(raw) != 2 || !rewriter.SameShape(raw, weights)) {
      return nullptr;
    }
    softmax = rewriter.MadeBy(raw, "Softmax");
  }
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
  const Expr& rows = shape.end()[-2];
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
    if (const Step* attention = rewriter.MadeOnlyForReader(step.inputs[0], fused::kAttention)) {
      turned.insert(step.outputs[0]);
      FuseTranspose(rewriter, step, *attention);
    }
  });
}

}  // namespace shapeproof::passes
