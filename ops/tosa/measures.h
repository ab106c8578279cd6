// The functions that TOSA's rules call, beyond those in ops/shapes/.
#pragma once

#include "absl/status/statusor.h"
#include "ops/lang/datum.h"

namespace shapeproof::tosa {

// Dtypes travel in attributes as their numbers.
DType DTypeOf(int64_t number);
// The signed dtype of the same width, which is how TOSA names the bits of both.
DType Signless(DType dtype);

// As levels count them: an element takes at least one.
Expr Bytes(const Exprs& shape, DType dtype);
Cond AllPositive(const Exprs& sizes);
Cond IsPowerOfTwo(const Expr& size);

// From before, after, before, after, ... to all those before, then all those after.
Exprs SplitPairs(const Exprs& pads);
Exprs PaddedShape(const Exprs& shape, const Exprs& padding);
// A size of -1 takes the rest of its axis.
Exprs SliceSizes(const Exprs& shape, const Exprs& start, const Exprs& size);
// `scale` has a numerator and a denominator for each of `sizes`.
Exprs ResizeSpans(const Exprs& sizes, const Exprs& scale, const Exprs& offset, const Exprs& border);

// These give the least and the most that an answer can be, where 1 is yes and 0 is no.

// Whether the one element is other than zero.
absl::StatusOr<Exprs> MayBeNonZero(const TensorInfo& scalar);
// Whether some row of a matrix holds a number twice.
absl::StatusOr<Exprs> MayRepeat(const TensorInfo& indices);

// For constants of one element. False if either is NaN.
absl::StatusOr<Cond> AreOrdered(const TensorInfo& low, const TensorInfo& high);

absl::StatusOr<Whole> Constant(const TensorInfo& values);
Whole Elided(DType dtype, const Exprs& shape);
// Nothing is known of it but what the graph declares.
Whole AsDeclared();

Contents Multiplied(const TensorInfo& a, const TensorInfo& b, const TensorInfo& shift);
Contents Clamped(const TensorInfo& x, const TensorInfo& low, const TensorInfo& high);

}  // namespace shapeproof::tosa
