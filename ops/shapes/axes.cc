#include "ops/shapes/axes.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace shapeproof {
namespace {

std::set<int64_t> AxisSet(const Ints& axes, size_t rank) {
  std::set<int64_t> set;
  for (const int64_t axis : axes) set.insert(NormalAxis(axis, rank));
  return set;
}

Expr BroadcastDim(const Expr& a, const Expr& b) {
  // Whichever side cannot be 1 is the result.
  if (!b.range().Contains(1)) return b;
  return Select(a == 1, b, a);
}

}  // namespace

Exprs Count(int64_t begin, int64_t end) {
  Exprs list;
  for (int64_t i = begin; i < end; ++i) list.emplace_back(i);
  return list;
}

Exprs Repeat(const Expr& value, int64_t count) {
  return Exprs(static_cast<size_t>(std::max<int64_t>(count, 0)), value);
}

Exprs Part(const Exprs& list, int64_t begin, int64_t end) {
  const auto clamp = [&](int64_t at) {
    return std::clamp<int64_t>(NormalAxis(at, list.size()), 0, std::ssize(list));
  };
  return {list.begin() + clamp(begin), list.begin() + std::max(clamp(begin), clamp(end))};
}

Exprs Join(const Exprs& front, const Exprs& back) {
  Exprs list = front;
  list.insert(list.end(), back.begin(), back.end());
  return list;
}

Exprs Replace(const Exprs& list, int64_t position, const Expr& value) {
  Exprs replaced = list;
  replaced[NormalAxis(position, list.size())] = value;
  return replaced;
}

Exprs Pick(const Exprs& list, const Ints& positions) {
  Exprs picked;
  for (const int64_t position : positions)
    picked.push_back(list[NormalAxis(position, list.size())]);
  return picked;
}

Exprs Reverse(const Exprs& list) { return {list.rbegin(), list.rend()}; }

Expr Sum(const Exprs& list) { return std::accumulate(list.begin(), list.end(), Expr(0)); }

Expr Least(const Exprs& list) {
  return std::accumulate(list.begin() + 1, list.end(), list[0], Min);
}

Expr Greatest(const Exprs& list) {
  return std::accumulate(list.begin() + 1, list.end(), list[0], Max);
}

Expr TotalLength(const Tensors& inputs, int64_t axis) {
  Expr total = 0;
  for (const TensorInfo* input : inputs) total = total + input->shape->at(axis);
  return total;
}

Exprs ScaleEach(const Exprs& list, const Expr& factor, const Expr& offset) {
  Exprs scaled;
  for (const Expr& item : list) scaled.push_back(factor * item + offset);
  return scaled;
}

Exprs SortAxes(const Ints& axes, int64_t rank) {
  const std::set<int64_t> set = AxisSet(axes, rank);
  return {set.begin(), set.end()};
}

Exprs RemoveAxes(const Exprs& shape, const Ints& axes) {
  const std::set<int64_t> removed = AxisSet(axes, shape.size());
  Exprs kept;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!removed.contains(axis)) kept.push_back(shape[axis]);
  }
  return kept;
}

Exprs SetAxesToOne(const Exprs& shape, const Ints& axes) {
  Exprs result = shape;
  for (const int64_t axis : AxisSet(axes, shape.size())) result[axis] = 1;
  return result;
}

Exprs InsertAxes(const Exprs& shape, const Ints& axes) {
  Exprs result = shape;
  for (const int64_t axis : AxisSet(axes, shape.size() + axes.size())) {
    result.insert(result.begin() + axis, 1);
  }
  return result;
}

Exprs Align(const Exprs& shape, int64_t rank) {
  return Join(Repeat(1, rank - std::ssize(shape)), shape);
}

Exprs Broadcast(const Exprs& a, const Exprs& b) {
  Exprs result = Align(a, std::ssize(b));
  const Exprs other = Align(b, std::ssize(a));
  for (size_t axis = 0; axis < result.size(); ++axis) {
    result[axis] = BroadcastDim(result[axis], other[axis]);
  }
  return result;
}

}  // namespace shapeproof
