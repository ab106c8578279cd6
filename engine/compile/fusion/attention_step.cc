#include "engine/compile/fusion/attention_step.h"

#include <algorithm>
#include <cmath>

#include "engine/compile/fusion/pattern.h"
#include "engine/compile/fusion/strided_view.h"

namespace shapeproof::passes {
namespace {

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

// The value as it is broadcast to matrices of this shape.
std::optional<StridedView> MatricesOf(const Rewriter& rewriter, ValueId id, Exprs shape,
                                      const Expr& rows, const Expr& columns, bool is_mask = false) {
  shape.end()[-2] = rows;
  shape.back() = columns;
  std::optional<StridedView> view = StridedView::Of(rewriter, id).BroadcastTo(rewriter, id, shape);
  if (view && (!IsMatrices(*view) ||
               (is_mask && !view->axes.back().empty() && !view->StepsByAtMostOne()))) {
    view = StridedView::Dense(rewriter, id).BroadcastTo(rewriter, id, shape);
  }
  return view;
}

// The keys or the values, for an output of this shape.
std::optional<StridedView> TokensOf(const Rewriter& rewriter, const AttentionParts& parts,
                                    bool of_keys, const Exprs& shape) {
  const ValueId id = of_keys ? parts.keys : parts.values;
  const Exprs& own = rewriter.ShapeOf(id);
  if (parts.group == 0) {
    return MatricesOf(rewriter, id, shape, own.end()[-2], of_keys ? parts.length : own.back());
  }
  std::optional<StridedView> view = MatricesOf(rewriter, id, own, own[2], own[3]);
  if (!view) return std::nullopt;
  if (parts.group > 1) view->axes[1].push_back({parts.group, 0});
  if (of_keys) std::swap(view->axes[2], view->axes[3]);
  return view->IsUsable() ? view : std::nullopt;
}

}  // namespace

ScoreMask ScoreMask::Added(const Rewriter& rewriter, ValueId id) {
  ScoreMask mask = {};
  const Pattern choice =
      Op("Where", {Bind(mask.value), BindNumber(mask.constants[1]), BindNumber(mask.constants[0])});
  return choice(rewriter, id) ? mask : ScoreMask{id};
}

void BecomeAttention(Rewriter& rewriter, MaskTables& tables, const AttentionParts& parts,
                     Step& step) {
  if (!std::isnormal(static_cast<float>(parts.scale))) return;
  Step made = {.op = fused::kAttention, .outputs = step.outputs, .node = step.node};
  const auto add = [&](const std::optional<StridedView>& view) {
    if (!view) return false;
    SetMatrices(made, made.inputs.size(), *view);
    made.inputs.push_back(view->base);
    return true;
  };
  const Exprs& shape = rewriter.ShapeOf(step.outputs[0]);
  const Expr &rows = shape.end()[-2], &depth = rewriter.ShapeOf(parts.queries).back();
  const StridedView output = StridedView::Dense(rewriter, step.outputs[0]);
  if (!output.IsUsable() || !add(MatricesOf(rewriter, parts.queries, shape, rows, depth)) ||
      !add(TokensOf(rewriter, parts, /*of_keys=*/true, shape)) ||
      !add(TokensOf(rewriter, parts, /*of_keys=*/false, shape))) {
    return;
  }
  std::vector<float> constants;
  std::vector<int64_t> keeps;
  for (const ScoreMask& mask : parts.masks) {
    const MaskTable table =
        tables.Make(rewriter, mask.value, rows, parts.length).value_or(MaskTable{mask.value, {}});
    const Expr mask_rows = table.tests.empty() ? rows : rewriter.ShapeOf(table.rows).end()[-2];
    if (!table.tests.empty())
      made.params[fused::InputParam("tests", made.inputs.size())] = table.tests;
    if (!add(MatricesOf(rewriter, table.rows, shape, mask_rows, parts.length, /*is_mask=*/true)))
      return;
    constants.insert(constants.end(), mask.constants.begin(), mask.constants.end());
    keeps.insert(keeps.end(), mask.keeps.begin(), mask.keeps.end());
  }
  SetMatrices(made, made.inputs.size(), output);
  made.attributes = {{"scale", static_cast<float>(parts.scale)},
                     {"zeroed_rows", static_cast<int64_t>(parts.zeroed)},
                     {"constants", constants},
                     {"keeps", keeps}};
  step = std::move(made);
}

void TakeOverTranspose(const Rewriter& rewriter, const Step& attention, Step& transpose) {
  const std::optional<Shape> perm = Numbers(transpose.params.at("perm"));
  const StridedView turned = StridedView::Dense(rewriter, transpose.outputs[0]);
  if (!perm || perm->back() != std::ssize(*perm) - 1 || !turned.IsUsable()) return;
  StridedView view = turned;
  for (size_t i = 0; i < perm->size(); ++i) view.axes[(*perm)[i]] = turned.axes[i];
  transpose = attention;
  transpose.outputs = {turned.base};
  SetMatrices(transpose, transpose.inputs.size(), view);
}

}  // namespace shapeproof::passes
