#pragma once

#include "ops/lang/datum.h"

namespace shapeproof {

// In a reshape's target, -1 stands for the size that keeps the element count.

// With each 0 replaced by the input's dim at that position.
Exprs CopyZeros(const Exprs& target, const Exprs& shape);
Expr CountInferred(const Exprs& target);
// The product of the entries that are not -1.
Expr GivenCount(const Exprs& target);
// Whether `count` is a multiple of `part`, which is not 0.
Cond Divides(const Expr& part, const Expr& count);
Exprs InferDim(const Exprs& target, const Expr& count);

}  // namespace shapeproof
