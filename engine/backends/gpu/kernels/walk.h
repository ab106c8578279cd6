// Index maths in 32 bits. The host checks that it fits: see WalkOf.
#pragma once

#include <bit>
#include <cstdint>

#include "engine/backends/gpu/kernels/kernel.h"

namespace shapeproof::gpu {

// Divides numbers in 0..2^31-1 by a multiplication and a shift (Granlund and Montgomery, 1994).
struct Divisor {
  static Divisor Of(int64_t value) {
    const auto divisor = static_cast<uint64_t>(value);
    const auto shift = static_cast<uint32_t>(std::bit_width(divisor - 1));
    const uint64_t excess = (uint64_t{1} << shift) - divisor;
    return {static_cast<int>(value), static_cast<uint32_t>((excess << 32) / divisor + 1), shift};
  }

  // Leaves the quotient in `number`.
  SP_HOST_DEVICE int TakeRemainder(int& number) const {
    const auto whole = static_cast<uint32_t>(number);
    const auto high = static_cast<uint32_t>(uint64_t{whole} * multiplier >> 32);
    number = static_cast<int>((high + whole) >> shift);
    return static_cast<int>(whole) - number * value;
  }

  int value = 1;
  uint32_t multiplier = 1, shift = 0;
};

// Maps a position in a row-major walk to an offset.
struct Walk {
  static constexpr int kMaxRank = 6;

  SP_HOST_DEVICE int At(int position) const {
    int offset = 0;
    for (int axis = rank - 1; axis > 0; --axis) {
      offset += dims[axis].TakeRemainder(position) * strides[axis];
    }
    return offset + position * strides[0];
  }

  int rank = 1;
  Divisor dims[kMaxRank] = {};
  int strides[kMaxRank] = {};
};

}  // namespace shapeproof::gpu
