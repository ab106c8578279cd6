#pragma once

#include "ops/lang/datum.h"

namespace shapeproof {

// `all`, with `values` put at `axes`.
Exprs Spread(const Exprs& all, const Ints& axes, const Exprs& values);

// These take one entry for each axis. Starts and ends below 0 count from the end, and are then
// clamped to the axis. No step is 0.
Exprs SliceStarts(const Exprs& shape, const Exprs& starts, const Exprs& steps);
Exprs SliceShape(const Exprs& shape, const Exprs& starts, const Exprs& ends, const Exprs& steps);

// How many of start, start + step, ... come before `limit`.
Expr StepCount(const Expr& start, const Expr& limit, const Expr& step);

// `count` parts of ceil(size / count), of which the last takes what is left.
Exprs EvenParts(const Expr& size, int64_t count);

}  // namespace shapeproof
