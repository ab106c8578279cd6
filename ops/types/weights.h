#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/types/tensor.h"

namespace shapeproof {

// Whether a constant is one whose elements no proof may read. Stored contracts leave such external
// data out of their fingerprints, so this can never change. It is not a weight if it could be a
// table of indices: if it has their dtype, is small, or is a list of numbers or of short tuples.
inline bool IsLargeWeight(DType dtype, const Shape& shape) {
  constexpr int64_t kLargestTable = int64_t{1} << 18;
  constexpr int64_t kLongestTuple = 8;
  const int64_t size = ElementCount(shape);
  if (size <= kLargestTable || (IsInteger(dtype) && BitWidth(dtype) >= 32)) return false;
  return size / std::ranges::max(shape) > kLongestTuple;
}

}  // namespace shapeproof
