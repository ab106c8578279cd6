// Vector kernels for Winograd's F(4x4, 3x3) on bytes, in integers and so exact.
//
// A *square* of 4 x 4 outputs reads 6 x 6 inputs, and takes 36 products for each channel in place
// of 144. With the fractions moved to the last transform, the transformed inputs are at most 100 *
// 255 and the filters 49 * 255, so both fit in 16 bits. The last transform gives 576 times each
// sum, modulo 2^32. As 576 is 9 * 64 and 9 has an inverse, that leaves the low 26 bits of the sum.
#pragma once

#include <cstdint>

namespace shapeproof {

inline constexpr int64_t kSquareSide = 4, kSquareInputs = 6,
                         kSquarePoints = kSquareInputs * kSquareInputs;
inline constexpr int64_t kMaxSquareSum = (1 << 25) - 1;
// Squares are multiplied in tiles, and their channels in slices. Those are whole units.
inline constexpr int64_t kSquareTile = 4, kSliceChannels = 64, kSliceUnit = 16;

// One slice of the channels, transformed.
struct SquareSlice {
  // From one point to the next. A cache line more keeps them out of each other's sets.
  static constexpr int64_t Stride(int64_t lines) { return lines * kSliceChannels + 32; }

  int16_t* data;
  int64_t lines;  // Squares, in whole tiles, or a panel's columns.
  int64_t channels;
};

struct SimdByteWinograd {
  // The largest sum of a column's positive weights, or of its negative ones, in a packed panel.
  int64_t (*reach)(const int8_t* panel, int64_t steps);
  // Of the channels from `first` on, under the 36 inputs of one square. `zero` is after the flip.
  void (*transform_inputs)(const uint8_t* const* inputs, int64_t first, int32_t zero, uint8_t flip,
                           const SquareSlice& out, int64_t square);
  // From the steps of the first tap on. `zeros` has each column's zero point twice.
  void (*transform_filters)(const int8_t* steps, int64_t tap_bytes, const int16_t* zeros,
                            const SquareSlice& out);
  // Sets or adds to a row of sums for each square and point.
  void (*multiply)(const SquareSlice& inputs, const SquareSlice& filters, bool adds, int32_t* sums);
  // Of one square. The lines of its outputs are `stride` rows apart.
  void (*transform_sums)(const int32_t* sums, int32_t* out, int64_t stride);
};

}  // namespace shapeproof
