#pragma once

#include <bit>

#include "engine/backends/gpu/launching.h"

namespace shapeproof::gpu {

// The bits that numbers under `count` take.
inline int BitsFor(int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(count > 1 ? count - 1 : 1)));
}

inline absl::StatusOr<Pairs> TakePairs(Scratch& scratch, int count) {
  SP_ASSIGN_OR_RETURN(uint64_t * keys, scratch.Take<uint64_t>(count));
  SP_ASSIGN_OR_RETURN(int* values, scratch.Take<int>(count));
  return Pairs{keys, values};
}

inline absl::StatusOr<Pairs> Sorted(Gpu& gpu, const Pairs& pairs, int count, int key_bits,
                                    Scratch& scratch) {
  SP_ASSIGN_OR_RETURN(const Pairs sorted, TakePairs(scratch, count));
  SP_RETURN_IF_ERROR(gpu.Sort(pairs, sorted, count, key_bits, scratch));
  return sorted;
}

}  // namespace shapeproof::gpu
