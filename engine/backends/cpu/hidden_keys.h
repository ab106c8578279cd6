// Finds the keys at the end of a row of scores that a mask hides, as a causal mask or padding does.
#pragma once

#include <cstdint>

#include "engine/backends/cpu/simd_matrices.h"

namespace shapeproof {

// No key counts as hidden unless its mask takes away at least this much.
inline constexpr float kLeastPenalty = 4096;

// Rows of a mask, which are contiguous and not empty. It holds floats unless it has a `choice`.
struct MaskRows {
  const void* data;
  int64_t rows, columns, row_stride;
  const MaskChoice* choice;
};

// How many keys, from the first on, can have any weight in a softmax of these rows. The others have
// a weight of exactly 0, given that no score is beyond `bound` before the mask.
int64_t KeysWithWeight(const MaskRows& mask, float bound);

}  // namespace shapeproof
