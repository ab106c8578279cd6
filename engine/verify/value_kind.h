#pragma once

#include "ops/types/tensor_info.h"

namespace shapeproof {

// A value that the walk has lost track of may be a tensor, a sequence or an optional.
inline bool HasKnownKind(const TensorInfo& value) {
  return value.shape || value.length || value.has_value;
}

// For values whose dtypes are known.
inline bool MayBeOfOneType(const TensorInfo& a, const TensorInfo& b) {
  return a.dtype == b.dtype &&
         (!HasKnownKind(a) || !HasKnownKind(b) || a.length.has_value() == b.length.has_value());
}

}  // namespace shapeproof
