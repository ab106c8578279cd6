#pragma once

#include "ops/types/tensor_info.h"

namespace shapeproof {

inline bool IsContainer(const TensorInfo& value) {
  return value.length || value.has_value || IsMap(value.dtype);
}

// A value of no known kind is a tensor, unless the analysis has reported that it gave up on it.
inline bool HasKnownKind(const TensorInfo& value) { return value.shape || IsContainer(value); }

inline bool IsDenseWithShape(const TensorInfo& tensor) {
  return tensor.shape && !tensor.ragged && !IsContainer(tensor);
}

}  // namespace shapeproof
