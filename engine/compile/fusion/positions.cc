#include "engine/compile/fusion/positions.h"

#include <algorithm>

#include "engine/compile/fusion/strided_view.h"

namespace shapeproof::passes {
namespace {

using MaybePositions = std::optional<Positions>;

constexpr int kMaxPositionDepth = 6;

MaybePositions TracePositions(const Rewriter& rewriter, ValueId id, int depth);

MaybePositions TraceBroadcast(const Rewriter& rewriter, ValueId id, const Exprs& to, int depth) {
  MaybePositions positions = TracePositions(rewriter, id, depth);
  if (!positions) return std::nullopt;
  const Exprs& from = rewriter.ShapeOf(id);
  const size_t added = to.size() - from.size();
  Exprs& steps = positions->steps;
  for (size_t i = 0; i < from.size(); ++i) {
    if (!from[i].Is(to[added + i])) steps[i] = Select(from[i] == 1, 0, steps[i]);
  }
  steps.insert(steps.begin(), added, 0);
  return positions;
}

// The one axis that may be longer than 1.
std::optional<size_t> LineOf(const Exprs& shape) {
  const auto is_long = [](const Expr& dim) { return !dim.Is(1); };
  if (std::ranges::count_if(shape, is_long) != 1) return std::nullopt;
  return std::ranges::find_if(shape, is_long) - shape.begin();
}

// With fixed dims, a Range is folded.
MaybePositions TraceConstant(const Rewriter& rewriter, ValueId id) {
  const std::optional<size_t> line = LineOf(rewriter.ShapeOf(id));
  const std::optional<Tensor> tensor =
      line ? rewriter.Load(id, rewriter.DTypeOf(id)) : std::nullopt;
  if (!line || !tensor || tensor->size() == 0) return std::nullopt;
  const auto at = [&](int64_t i) -> Wide {
    return IntegerAt(tensor->dtype, tensor->data.get(), i);
  };
  for (int64_t i = 2; i < tensor->size(); ++i) {
    if (at(i) - at(i - 1) != at(1) - at(0)) return std::nullopt;
  }
  Positions positions = {at(0), Exprs(tensor->shape.size(), 0)};
  positions.steps[*line] = at(1) - at(0);
  return positions;
}

MaybePositions TraceView(const Rewriter& rewriter, const StridedView& view, int depth) {
  const MaybePositions base = TracePositions(rewriter, view.base, depth);
  const Exprs& shape = rewriter.ShapeOf(view.base);
  const std::optional<size_t> line = LineOf(shape);
  if (!base || (!line && !Product(shape).Is(1))) return std::nullopt;
  const Expr step = line ? base->steps[*line] : 0;
  Positions positions = {base->start + step * view.offset, {}};
  for (const StridedView::Axis& axis : view.axes) {
    if (axis.size() > 1) return std::nullopt;
    positions.steps.push_back(axis.empty() ? 0 : step * axis[0].stride);
  }
  return positions;
}

MaybePositions TraceMaker(const Rewriter& rewriter, ValueId id, int depth) {
  const Exprs& shape = rewriter.ShapeOf(id);
  if (const std::optional<Expr> number = rewriter.Integer(id)) {
    return Positions{*number, Exprs(shape.size(), 0)};
  }
  const Step* step = rewriter.Maker(id);
  if (step == nullptr) return TraceConstant(rewriter, id);
  if (IsOp(*step, "Range")) {
    const std::optional<Expr> start = rewriter.Integer(step->inputs[0]);
    const std::optional<Expr> delta = rewriter.Integer(step->inputs[2]);
    return start && delta ? MaybePositions({*start, {*delta}}) : std::nullopt;
  }
  if (IsOp(*step, "Cast")) return TracePositions(rewriter, step->inputs[0], depth);
  if (IsOp(*step, "Add") || IsOp(*step, "Sub")) {
    const MaybePositions a = TraceBroadcast(rewriter, step->inputs[0], shape, depth);
    const MaybePositions b = a ? TraceBroadcast(rewriter, step->inputs[1], shape, depth) : a;
    return b ? MaybePositions(a->Plus(*b, step->op == "Add" ? 1 : -1)) : std::nullopt;
  }
  const StridedView view = StridedView::Of(rewriter, id);
  return view.base != id ? TraceView(rewriter, view, depth) : std::nullopt;
}

// Integers wrap, and formulas do not.
bool StaysWithin(const Positions& positions, const Exprs& shape, int64_t limit) {
  const auto largest = [](const Expr& number) -> double {
    if (number.overflowed()) return INFINITY;
    const Interval range = number.range();
    return std::max(-static_cast<double>(range.low), static_cast<double>(range.high));
  };
  double most = largest(positions.start);
  for (size_t i = 0; i < shape.size(); ++i) {
    most += largest(positions.steps[i]) * std::min<double>(largest(shape[i]), kMaxElements);
  }
  return most <= static_cast<double>(limit);
}

MaybePositions TracePositions(const Rewriter& rewriter, ValueId id, int depth) {
  const DType dtype = rewriter.DTypeOf(id);
  if (depth == kMaxPositionDepth || (dtype != DType::kI64 && dtype != DType::kI32)) {
    return std::nullopt;
  }
  MaybePositions positions = TraceMaker(rewriter, id, depth + 1);
  const int64_t limit = dtype == DType::kI32 ? INT32_MAX : int64_t{1} << 58;
  return positions && StaysWithin(*positions, rewriter.ShapeOf(id), limit) ? positions
                                                                           : std::nullopt;
}

}  // namespace

MaybePositions Positions::Of(const Rewriter& rewriter, ValueId id) {
  return TracePositions(rewriter, id, 0);
}

MaybePositions Positions::Of(const Rewriter& rewriter, ValueId id, const Exprs& shape) {
  return TraceBroadcast(rewriter, id, shape, 0);
}

Positions Positions::Plus(const Positions& other, int64_t factor) const {
  Positions sum = {start + factor * other.start, steps};
  for (size_t i = 0; i < steps.size(); ++i) sum.steps[i] = steps[i] + factor * other.steps[i];
  return sum;
}

bool OverwritesAll(const Rewriter& rewriter, const Step& scatter) {
  const Exprs& shape = rewriter.ShapeOf(scatter.inputs[0]);
  const Exprs& listed = rewriter.ShapeOf(scatter.inputs[1]);
  const Step* join = rewriter.Maker(scatter.inputs[1]);
  const size_t axes = listed.size() - 1;
  const bool is_joined =
      join != nullptr && IsOp(*join, "Concat") && join->params.at("axis")[0].Is(axes);
  const std::vector<ValueId> parts = is_joined ? join->inputs : std::vector{scatter.inputs[1]};
  if (parts.size() != axes || !listed.back().Is(axes) ||
      AttributesOf(scatter).Text("reduction") != "none" ||
      !rewriter.SameShape(scatter.inputs[0], scatter.inputs[2])) {
    return false;
  }
  for (size_t axis = 0; axis < axes; ++axis) {
    const ValueId part = parts[axis];
    const MaybePositions index = Positions::Of(rewriter, part);
    if (!index || !index->start.Is(0) || !rewriter.ShapeOf(part).back().Is(1)) return false;
    for (size_t i = 0; i < axes; ++i) {
      if (!shape[i].Is(1) && !index->steps[i].Is(i == axis ? 1 : 0)) return false;
    }
  }
  return true;
}

}  // namespace shapeproof::passes
