// Lists of dims and axes. An axis below 0 counts from the end, and must be in range.
#pragma once

#include "ops/lang/datum.h"

namespace shapeproof {

inline int64_t NormalAxis(int64_t axis, size_t rank) {
  return axis < 0 ? axis + static_cast<int64_t>(rank) : axis;
}

// begin, begin + 1, ... up to but not including end.
Exprs Count(int64_t begin, int64_t end);
Exprs Repeat(const Expr& value, int64_t count);
// As Python's list[begin:end].
Exprs Part(const Exprs& list, int64_t begin, int64_t end);
Exprs Join(const Exprs& front, const Exprs& back);
Exprs Replace(const Exprs& list, int64_t position, const Expr& value);
Exprs Pick(const Exprs& list, const Ints& positions);
Exprs Reverse(const Exprs& list);
Expr Sum(const Exprs& list);
// For a list that is not empty.
Expr Least(const Exprs& list);
Expr Greatest(const Exprs& list);
// For inputs of one known rank.
Expr TotalLength(const Tensors& inputs, int64_t axis);
// factor * item + offset, for each item.
Exprs ScaleEach(const Exprs& list, const Expr& factor, const Expr& offset);

// Non-negative, sorted and without repeats.
Exprs SortAxes(const Ints& axes, int64_t rank);
Exprs RemoveAxes(const Exprs& shape, const Ints& axes);
Exprs SetAxesToOne(const Exprs& shape, const Ints& axes);
// `axes` are positions in the result, and distinct.
Exprs InsertAxes(const Exprs& shape, const Ints& axes);

// With ones in front, up to `rank`.
Exprs Align(const Exprs& shape, int64_t rank);
// For shapes that are compatible.
Exprs Broadcast(const Exprs& a, const Exprs& b);

}  // namespace shapeproof
