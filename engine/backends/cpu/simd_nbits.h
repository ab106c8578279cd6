// Vector kernels for weights that are stored as blocks of 4-bit or 8-bit codes.
//
// The weights are cut into panels as wide as those of the f32 product. A panel is a list of blocks.
// A block has its scales, its zero points and then its codes as 32-bit words, each with the columns
// side by side. So a lane works on one column, and no sum crosses lanes. A word has the next 4
// codes of its column, one in each byte. Codes of 4 bits come by 8: the second 4 are in the high
// nibbles.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/backends/cpu/simd_gemm.h"

namespace shapeproof {

// Products of 32 nibbles by bytes, in two sums of 16 bits, cannot overflow them.
inline constexpr int64_t kMaxGroupSize = 32;
inline constexpr int kNBitsTileRows = 4;
// Fewer rows than this are bound by memory. With more, a panel is fetched during the work on the
// one before it, and it pays to give each nibble a byte first.
inline constexpr int64_t kNBitsManyRows = 16;

struct NBitsLayout {
  enum class ZeroPoints : uint8_t { kMiddle, kBytes, kFloats };

  int64_t padded_depth() const { return blocks * block_size; }
  int64_t group_size() const { return std::min(block_size, kMaxGroupSize); }
  int64_t groups() const { return padded_depth() / group_size(); }
  int64_t panel_bytes() const { return blocks * block_bytes; }

  int bits;
  int64_t block_size, blocks;
  bool half_scales;
  ZeroPoints zero_points = ZeroPoints::kMiddle;
  int64_t zero_points_at = 0, codes_at = 0, block_bytes = 0;  // Within a block.
};

// Activations of one block, or of a part of it, in 8 bits.
struct ActivationGroup {
  int8_t codes[kMaxGroupSize];
  float scale;
  float sum;  // Of the codes.
};

// Some rows by some panels that follow one another. The epilogue's alpha is 1.
struct NBitsProduct {
  const NBitsLayout& layout;
  const uint8_t* panels;
  int64_t rows, columns;
  float* out;
  int64_t out_stride;
  Epilogue epilogue;
};

struct SimdNBits {
  // Whether f16 holds each of them exactly.
  bool (*fit_halves)(const float* values, int64_t count);
  // These two fill in a panel from `columns` rows of the operator's inputs.
  void (*pack_scales)(const NBitsLayout&, const float* scales, int64_t columns, uint8_t* panel);
  void (*pack_codes)(const NBitsLayout&, const uint8_t* codes, int64_t columns, uint8_t* panel);

  // Makes the groups of one row. A block that is not finite gets a scale of NaN.
  void (*quantize)(const NBitsLayout&, const float* row, int64_t depth, ActivationGroup* groups);
  // For many rows, `room` has a byte for each code of a panel.
  void (*multiply_quantized)(const NBitsProduct&, const ActivationGroup* rows, uint8_t* room);

  // Writes a row padded to whole blocks, and then the sum of each block. False if it has an element
  // so large, or a NaN, that `multiply_floats` would not give what the dequantised weights do.
  bool (*pad_and_sum)(const NBitsLayout&, const float* row, int64_t depth, float* out);
  // For a few such rows.
  void (*multiply_floats)(const NBitsProduct&, const float* rows);
  // Makes a panel of the f32 product, with the padded depth.
  void (*dequantize)(const NBitsLayout&, const uint8_t* panel, float* out);
};

// For the best instruction set that this CPU has.
SimdNBits SelectSimdNBits();

}  // namespace shapeproof
