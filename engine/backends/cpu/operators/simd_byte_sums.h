// Vector kernels that multiply rows of unsigned bytes by panels of signed ones, exactly.
//
// A *step* of a panel holds four rows of weights, column by column. A *chunk* is up to 16 steps,
// after a header of one step's size. Seen as 16-bit lanes, a step has a pair of weights in each,
// and the header has each lane's total, which takes the rows' zero point out of the sums.
//
// Without a dot product of bytes, x86 multiplies pairs into 16 bits, and saturates. So a step with
// a pair that could saturate is *split*: its odd weights move to an extra step. Widening each
// product would then take half of the time. But by the Cauchy-Schwarz inequality a lane's sum over
// a chunk is at most the product of its operands' norms, and where that fits in 16 bits, the lane
// may wrap on the way and is widened only once.
#pragma once

#include <cstdint>

namespace shapeproof {

inline constexpr int64_t kStepDepth = 4, kChunkSteps = 16, kChunkDepth = kStepDepth * kChunkSteps;
inline constexpr int64_t kMaxBytePanelWidth = 32;

struct ByteChunk {
  uint16_t norm;         // No lane's weights have a larger one.
  uint16_t split;        // A bit for each step.
  uint32_t first_extra;  // Counted in steps.
};

struct BytePanel {
  const int8_t* data;
  const ByteChunk* chunks;
  const int8_t* extras;
  int64_t steps;
  const int8_t* next;  // The data to prefetch, of the same size.
};

// Whole tiles of whole chunks, padded with the zero point.
struct ByteRows {
  uint8_t* data;
  int64_t count, stride;
  int32_t zero;     // Once the bytes are unsigned.
  int32_t* sums;    // For each row, less its zero points.
  uint16_t* norms;  // For each tile and chunk, or null if they are not needed.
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
  // Writes the header of a chunk whose steps are in place, and finds those to split.
  ByteChunk (*survey_chunk)(int8_t* header, int64_t steps);
  // Flips these bits of each byte, and then finds the sums and the norms.
  void (*survey_rows)(const ByteRows& rows, uint8_t flip);
  void (*multiply)(const ByteRows& rows, const BytePanel& panel, int32_t* sums);
  // For depthwise filters: a row holds `channels` bytes for each tap, and `filters` as many
  // weights. It reads `width` of each from channel `first` on, even past the last.
  void (*multiply_channels)(const ByteRows& rows, const int32_t* filters, int64_t taps,
                            int64_t channels, int64_t first, int32_t* sums);
  // `out` has a row of `rows` bytes for each column.
  void (*transpose)(const uint8_t* in, int64_t stride, int64_t rows, int64_t columns, uint8_t* out,
                    int64_t out_stride);
  // Each peak becomes the larger of itself and its byte, in the order that they have once flipped.
  void (*raise)(const uint8_t* in, int64_t size, uint8_t flip, uint8_t* peaks);
};

// For the best instruction set that this CPU has.
const SimdByteSums& SelectSimdByteSums();

}  // namespace shapeproof
