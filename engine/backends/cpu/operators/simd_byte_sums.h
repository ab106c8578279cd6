// Vector kernels that multiply rows of unsigned bytes by panels of signed ones, exactly.
//
// A *step* of a panel holds four rows of weights, column by column. A *chunk* is up to 16 steps,
// after a header of one step's size. Seen as 16-bit lanes, a step has a pair of weights in each,
// and the header has each lane's total, which takes the rows' zero point out of the sums.
//
// Without a dot product of bytes, x86 multiplies pairs into 16 bits, where they may saturate, and
// widening each takes as long again. So for each chunk and tile of rows, bounds on both operands
// choose the quickest way that is exact:
//
// - The least byte is taken away from the rows. A sum of products is then at most the rows' *range*
//   times the weights' *reach*: the sum of the positive ones, or of the negative ones. If that
//   could saturate a pair, its two weights are multiplied one after the other.
// - By the Cauchy-Schwarz inequality, a lane's sum over the whole chunk is at most the product of
//   its operands' norms. If that fits in 16 bits, the lane may wrap on the way, and is widened
//   once.
// - Otherwise it is widened after as many steps as range and reach allow.
#pragma once

#include <cstdint>

namespace shapeproof {

inline constexpr int64_t kStepDepth = 4, kChunkSteps = 16, kChunkDepth = kStepDepth * kChunkSteps;
inline constexpr int64_t kMaxBytePanelWidth = 32;

// Bounds for every lane of a chunk.
struct ByteChunk {
  uint16_t norm;
  uint16_t pair_reach, two_step_reach, four_step_reach;
  uint16_t risky_steps;  // A bit for each step with a pair that bytes of the full range saturate.
};

// The same for a tile of rows.
struct RowChunk {
  uint16_t norm, range;
  int16_t zero;  // Less the least byte.
};

struct BytePanel {
  const int8_t* data;
  const ByteChunk* chunks;
  int64_t steps;
  const int8_t* next;  // The data to prefetch, of the same size.
};

// Whole tiles of whole chunks, padded with the zero point.
struct ByteRows {
  uint8_t* data;
  int64_t count, stride;
  int32_t zero;      // Once the bytes are unsigned.
  int32_t* sums;     // For each row, less its zero points. Null if they are not needed.
  RowChunk* chunks;  // For each tile and chunk.
};

// Depthwise filters over an image with its channels last.
struct ChannelWindows {
  const uint8_t* const* taps;  // Two for each pair of each row, for whole tiles.
  // For each pair of taps and each channel, two weights less their zero point.
  const int16_t* filters;
  int64_t rows, pairs, channels;
  int32_t zero;  // After the flip.
  uint8_t flip;
};

struct ByteSummary {
  int64_t least, greatest, total;
};

// Sums are written as rows of `width`, for whole tiles, and wrap.
struct SimdByteSums {
  int64_t width, tile_rows;
  ByteSummary (*summarize)(const uint8_t* bytes, int64_t size);
  // Makes one step of four whole rows, less `centre`.
  void (*interleave)(const uint8_t* rows, int64_t stride, uint8_t centre, int8_t* step);
  // Writes the header of a chunk whose steps are in place, and finds its bounds.
  ByteChunk (*survey_chunk)(int8_t* header, int64_t steps);
  // Flips these bits of each byte, and fills in the sums and the chunks. Bounds that are not
  // `tight` cost nothing to find.
  void (*survey_rows)(const ByteRows& rows, uint8_t flip, bool tight);
  void (*multiply)(const ByteRows& rows, const BytePanel& panel, int32_t* sums);
  // For up to `width` channels. It reads the filters of that many, even past the last.
  void (*multiply_channels)(const ChannelWindows& windows, int64_t first, int32_t* sums);
  // `out` has a row of `rows` bytes for each column.
  void (*transpose)(const uint8_t* in, int64_t stride, int64_t rows, int64_t columns, uint8_t* out,
                    int64_t out_stride);
  // Each peak becomes the larger of itself and its byte, in the order that they have once flipped.
  void (*raise)(const uint8_t* in, int64_t size, uint8_t flip, uint8_t* peaks);
};

// For the best instruction set that this CPU has.
const SimdByteSums& SelectSimdByteSums();

}  // namespace shapeproof
