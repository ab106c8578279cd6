// What operators do to the contents of integer tensors. Results are true integers, before wrapping.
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

}  // namespace shapeproof
