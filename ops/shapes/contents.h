// What operators do to the contents of tensors. Integers are true ones, before wrapping.
// Each function may assume its operator's requirements, and may forget anything.
#pragma once

#include <string>

#include "ops/lang/datum.h"

namespace shapeproof {

// Moving elements.

Contents Reshaped(const TensorInfo& x, const Exprs& shape);
Contents Expanded(const TensorInfo& x, const Exprs& shape);
Contents Transposed(const TensorInfo& x, const Ints& perm);
Contents Sliced(const TensorInfo& x, const Exprs& starts, const Exprs& steps, const Exprs& shape);
Contents Concatenated(const Tensors& parts, int64_t axis);
Contents Gathered(const TensorInfo& data, const TensorInfo& indices, int64_t axis);
Contents GatheredElements(const TensorInfo& data, const TensorInfo& indices, int64_t axis);
Contents GatheredByTuples(const TensorInfo& data, const TensorInfo& indices, int64_t batch_dims);
Contents ScatteredElements(const TensorInfo& data, const TensorInfo& indices,
                           const TensorInfo& updates, int64_t axis);
Contents ScatteredByTuples(const TensorInfo& data, const TensorInfo& indices,
                           const TensorInfo& updates);
// `inputs` are Pad's. It adds `before` elements at the front of each axis, in a result of `shape`.
Contents Padded(const Tensors& inputs, const Exprs& before, const Exprs& shape);
Contents Tiled(const TensorInfo& x, const Exprs& shape);
// Every element of x, in other places.
Contents Shuffled(const TensorInfo& x);
// Any of x's elements, or 0.
Contents SomeOfOrZero(const TensorInfo& x);
// Any of x's elements.
Contents SomeOf(const TensorInfo& x);
// Any elements of either.
Contents SomeOfEither(const TensorInfo& a, const TensorInfo& b);

// Making them.

Contents Listed(const Exprs& elements);
Contents Filled(const Expr& value, const Exprs& shape);
Contents Stepped(const Expr& start, const Expr& step, const Expr& count);

// Computing them. `op` names an element-wise ONNX operator; `inputs` broadcast.

Contents Computed(const std::string& op, const Tensors& inputs);
Contents Remainders(const Tensors& inputs, bool truncating);
Contents Converted(const TensorInfo& x, DType to);
// `inputs` are x, then the least and the greatest value, which may be left out.
Contents Clipped(const Tensors& inputs);

// Reducing them. `axes` are sorted and not negative.

Contents Reduced(const std::string& op, const TensorInfo& x, const Ints& axes);
Contents RunningSums(const TensorInfo& x, int64_t axis, bool exclusive, bool reverse);

// Finding them.

Contents Between(const Expr& low, const Expr& high);
// `count` different positions on an axis of that length.
Contents DistinctPositions(const Expr& length, const Expr& count);
// The fewest and the most elements of x that can be other than 0.
Exprs NonZeroCounts(const TensorInfo& x);
// One row for each axis of x.
Contents NonZeroPositions(const TensorInfo& x);
// Rows that each name one element of a tensor of this shape.
Contents PositionTuples(const Exprs& shape);

}  // namespace shapeproof
