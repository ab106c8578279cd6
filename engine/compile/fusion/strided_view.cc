#include "engine/compile/fusion/strided_view.h"

#include <algorithm>
#include <optional>

#include "engine/backends/fused_steps.h"

namespace shapeproof::passes {
namespace {

using Axis = StridedView::Axis;
using Piece = StridedView::Piece;
using MaybeView = std::optional<StridedView>;

constexpr int kMaxStepsBack = 16;
// A longer step of a Slice may never be taken, and its stride may overflow.
constexpr Interval kSliceSteps = {-1024, 1024};

Axis AxisOf(const Expr& size, const Expr& stride) {
  return size.Is(1) ? Axis() : Axis{{size, stride}};
}

std::vector<Axis> DenseAxes(const Exprs& shape, Expr stride) {
  std::vector<Axis> axes(shape.size());
  for (size_t i = shape.size(); i-- > 0; stride = stride * shape[i])
    axes[i] = AxisOf(shape[i], stride);
  return axes;
}

// Deals the pieces out to the new axes, from the innermost on. One is cut only where it divides
// exactly, whatever the dims are.
MaybeView Reshaped(StridedView view, const Exprs& shape) {
  std::vector<Piece> left = view.Pieces();
  if (left.size() <= 1) {
    view.axes = DenseAxes(shape, left.empty() ? 1 : left[0].stride);
    return view;
  }
  view.axes.assign(shape.size(), {});
  for (size_t i = shape.size(); i-- > 0;) {
    for (Expr needed = shape[i]; !needed.Is(1);) {
      if (left.empty() || needed.Is(0) || left.back().size.Is(0)) return std::nullopt;
      Piece taken = left.back();
      if (const std::optional<Expr> rest = ExactQuotient(needed, taken.size)) {
        left.pop_back();
        needed = *rest;
      } else if (const std::optional<Expr> remains = ExactQuotient(taken.size, needed)) {
        left.back() = {*remains, taken.stride * needed};
        taken.size = std::exchange(needed, 1);
      } else {
        return std::nullopt;
      }
      view.axes[i].insert(view.axes[i].begin(), taken);
    }
  }
  return left.empty() ? MaybeView(std::move(view)) : std::nullopt;
}

bool Narrow(StridedView& view, size_t axis, const Expr& start, const Expr& step, const Expr& size) {
  if (view.axes[axis].size() > 1 || !step.range().Within(kSliceSteps)) return false;
  const Expr stride = view.axes[axis].empty() ? 0 : view.axes[axis][0].stride;
  view.offset = view.offset + start * stride;
  view.axes[axis] = AxisOf(size, step * stride);
  return true;
}

MaybeView Broadcast(StridedView view, const Exprs& from, const Exprs& to) {
  const size_t added = to.size() - from.size();
  view.axes.insert(view.axes.begin(), added, {});
  for (size_t i = 0; i < to.size(); ++i) {
    Axis& axis = view.axes[i];
    if (i >= added && from[i - added].Is(to[i])) continue;
    if (axis.size() > 1) return std::nullopt;
    // Two dims of different forms are equal, unless the first is 1.
    axis = AxisOf(to[i], axis.empty() ? 0 : Select(from[i - added] == 1, 0, axis[0].stride));
  }
  return view;
}

// What the step makes of a view of its first input. See Trait::kMovesData.
MaybeView Moved(const Rewriter& rewriter, const Step& step, size_t output, StridedView view) {
  const Exprs& from = rewriter.ShapeOf(step.inputs[0]);
  const Exprs& to = rewriter.ShapeOf(step.outputs[output]);
  if (step.kind == StepKind::kView) return Reshaped(std::move(view), to);
  if (step.params.empty()) return Broadcast(std::move(view), from, to);
  if (step.params.contains("starts")) {
    for (size_t i = 0; i < to.size(); ++i) {
      const Expr& start = step.params.at("starts")[i];
      const Expr& stride = step.params.at("steps")[i];
      const bool whole = start.Is(0) && stride.Is(1) && to[i].Is(from[i]);
      if (!whole && !Narrow(view, i, start, stride, to[i])) return std::nullopt;
    }
    return view;
  }
  const bool splits = step.params.contains("axis");
  const std::optional<Shape> axes = Numbers(step.params.at(splits ? "axis" : "perm"));
  if (!axes) return std::nullopt;
  if (splits) {
    const int64_t axis = axes->front();
    Expr start = 0;
    for (size_t i = 0; i < output; ++i) start = start + rewriter.ShapeOf(step.outputs[i])[axis];
    return Narrow(view, axis, start, 1, to[axis]) ? MaybeView(std::move(view)) : std::nullopt;
  }
  const std::vector<Axis> before = view.axes;
  for (size_t i = 0; i < to.size(); ++i) view.axes[i] = before[(*axes)[i]];
  return view;
}

StridedView Trace(const Rewriter& rewriter, ValueId id, int steps_back) {
  const Step* step = rewriter.Maker(id);
  const Rule* rule = step != nullptr ? RuleOf(*step) : nullptr;
  const bool moves =
      rule != nullptr ? rule->moves_data() : step != nullptr && step->kind == StepKind::kView;
  if (!moves || steps_back == kMaxStepsBack) return StridedView::Dense(rewriter, id);
  const ValueId source = step->inputs[0];
  const size_t output = std::ranges::find(step->outputs, id) - step->outputs.begin();
  MaybeView view = Moved(rewriter, *step, output, Trace(rewriter, source, steps_back + 1));
  if (!view || !view->IsUsable())
    view = Moved(rewriter, *step, output, StridedView::Dense(rewriter, source));
  return view && view->IsUsable() ? *std::move(view) : StridedView::Dense(rewriter, id);
}

}  // namespace

StridedView StridedView::Dense(const Rewriter& rewriter, ValueId id) {
  return {id, 0, DenseAxes(rewriter.ShapeOf(id), 1)};
}

StridedView StridedView::Of(const Rewriter& rewriter, ValueId id) { return Trace(rewriter, id, 0); }

std::optional<StridedView> StridedView::BroadcastTo(const Rewriter& rewriter, ValueId id,
                                                    const Exprs& shape) const {
  MaybeView view = Broadcast(*this, rewriter.ShapeOf(id), shape);
  if (!view || !view->IsUsable())
    view = Broadcast(Dense(rewriter, id), rewriter.ShapeOf(id), shape);
  return view && view->IsUsable() ? view : std::nullopt;
}

std::vector<Piece> StridedView::Pieces() const {
  std::vector<Piece> pieces;
  for (const Axis& axis : axes) {
    for (const Piece& piece : axis) {
      const Expr size = pieces.empty() ? Expr::Overflow() : pieces.back().size * piece.size;
      if (!size.overflowed() && pieces.back().stride.Is(piece.size * piece.stride)) {
        pieces.back() = {size, piece.stride};
      } else {
        pieces.push_back(piece);
      }
    }
  }
  return pieces;
}

bool StridedView::IsUsable() const {
  size_t count = 0;
  for (const Axis& axis : axes) {
    count += axis.size();
    for (const Piece& piece : axis) {
      if (piece.size.overflowed() || piece.stride.overflowed()) return false;
    }
  }
  return count <= kMaxRank && !offset.overflowed();
}

bool StridedView::IsContiguous() const {
  const std::vector<Piece> pieces = Pieces();
  return pieces.empty() || (pieces.size() == 1 && pieces[0].stride.Is(1));
}

bool StridedView::StepsByAtMostOne() const {
  const std::vector<Piece> pieces = Pieces();
  return pieces.empty() || pieces.back().stride.range().Within({0, 1});
}

void SetStridedParams(Step& step, size_t position, const Expr& offset,
                      const std::vector<Piece>& pieces) {
  step.params[fused::InputParam("offset", position)] = {offset};
  Exprs& dims = step.params[fused::InputParam("dims", position)] = {};
  Exprs& strides = step.params[fused::InputParam("strides", position)] = {};
  for (const Piece& piece : pieces) {
    dims.push_back(piece.size);
    strides.push_back(piece.stride);
  }
}

}  // namespace shapeproof::passes
