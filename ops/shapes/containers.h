// What operators do to sequences and optionals. Each function may assume its operator's
// requirements. A position below 0 counts from the end.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "ops/lang/datum.h"

namespace shapeproof {

// Kinds of value. The first three fail on a value of which not even the kind is known.

absl::StatusOr<Cond> IsTensor(const TensorInfo* value);
absl::StatusOr<Cond> IsOptional(const TensorInfo* value);
// Also true of an optional that holds a sequence.
absl::StatusOr<Cond> HoldsSequence(const TensorInfo* value);
absl::StatusOr<Whole> Copied(const TensorInfo* value);

// Reading sequences.

Expr LengthOf(const TensorInfo* sequence);
// How many tensors from the front show every shape that the sequence holds.
Expr ShapeCount(const TensorInfo* sequence);
absl::StatusOr<Exprs> ShapeAt(const TensorInfo* sequence, const Expr& position);
Contents ContentsAt(const TensorInfo* sequence, const Expr& position);
// The sum of the tensors' sizes on an axis.
absl::StatusOr<Expr> TotalExtent(const TensorInfo* sequence, int64_t axis);
Contents JoinedContents(const TensorInfo* sequence, int64_t axis, bool new_axis);

// Making them.

Whole EmptySequence(DType dtype);
Whole SequenceOf(const Tensors& tensors);
absl::StatusOr<Whole> Inserted(const TensorInfo* sequence, const TensorInfo& tensor,
                               const Expr& position);
Whole Erased(const TensorInfo* sequence, const Expr& position);
Whole SplitInto(const TensorInfo& x, int64_t axis, const Exprs& sizes, bool keeps_axis);
// Into pieces of `size`, and a last one that may be shorter.
Whole SplitEvery(const TensorInfo& x, int64_t axis, const Expr& size, bool keeps_axis);

// Optionals. A `type` reads "f32" or "seq(f32)".

DType DTypeIn(const std::string& type);
Whole EmptyOptional(const std::string& type);
absl::StatusOr<Whole> OptionalOf(const TensorInfo* value);
// True of what is not an optional.
absl::StatusOr<Cond> HasElement(const TensorInfo* value);
absl::StatusOr<Whole> ElementOf(const TensorInfo* value);

}  // namespace shapeproof
