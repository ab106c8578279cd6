// Vector kernels that multiply rows of unsigned bytes by panels of signed ones, exactly.
//
// A *step* of a panel holds four rows of weights, column by column. A *chunk* is up to 16 steps.
// Before the steps come *headers* of their size, with totals that take the rows' zero point out of
// the sums. With a dot product of bytes, one header has each column's total. Otherwise a step is
// seen as 16-bit lanes, with a pair of weights in each, and a chunk's header has each lane's total.
//
// Without a dot product of bytes, x86 multiplies pairs into 16 bits, where they may saturate, and
// widening each takes as long again. So for each chunk and tile of rows, bounds on both operands
// choose the quickest way that is exact:
//
// - By the Cauchy-Schwarz inequality, a lane's sum over some steps is at most the product of its
//   operands' norms. It is widened after as many steps as fit in 16 bits: 1, 2, 4 or the whole
//   chunk. It may wrap on the way, so the rows' norm is taken from their zero point.
// - A single pair must not saturate, so the least byte is taken away from the rows.
// - A step is *risky* for the rows if some weights could saturate one of its pairs, and for the
//   weights if some rows could. If it is for both, a pair's weights are multiplied one by one.
#pragma once

#include <cstdint>

#include "engine/backends/cpu/operators/simd_byte_winograd.h"

namespace shapeproof {

inline constexpr int64_t kStepDepth = 4, kChunkSteps = 16, kChunkDepth = kStepDepth * kChunkSteps;
inline constexpr int64_t kMaxBytePanelWidth = 32;

// A quarter of the rows' squared norm, in any lane. The greatest number stands for all above it.
struct SquaredNorms {
  uint16_t one_step, two_steps, four_steps, whole;
};

// Bounds for a chunk of weights.
struct ByteChunk {
  SquaredNorms limits;   // The most that keeps a sum in 16 bits.
  uint16_t risky_steps;  // A bit for each.
};

// The same for a tile of rows.
struct RowChunk {
  SquaredNorms squares;
  uint16_t risky_steps;
  int16_t zero;  // Less the least byte.
};

struct BytePanel {
  const int8_t* data;
  const int8_t* headers;  // Null if they are not kept.
  const ByteChunk* chunks;
  int64_t steps;
  const int8_t* next;  // The data to prefetch, of the same size.
};

// Room for whole tiles of whole chunks, in the order that `multiply` reads them.
struct ByteRows {
  uint8_t* data;
  int64_t count, depth;
  int32_t zero;      // Once the bytes are unsigned.
  int32_t* sums;     // For each row, less its zero points. Null if they are not needed.
  RowChunk* chunks;  // For each tile and chunk.
};

// Depthwise filters work on *pixels*: a panel's channels as floats, less their zero point. Their
// sums are exact up to 2^24, which this many taps cannot exceed.
inline constexpr int64_t kExactTaps = (1 << 24) / (255 * 255), kPixelTile = 7;

// `count` runs of a panel's channels, `stride` bytes apart.
struct ChannelBytes {
  const uint8_t* data;
  int64_t count, stride, channels;
  int32_t zero;  // After the flip.
  uint8_t flip;
};

// The windows of a line of outputs. Whole tiles of kPixelTile are read and written.
struct PixelWindows {
  const float* const* taps;  // The pixels of the first window.
  const float* filters;      // A pixel for each tap.
  int64_t tap_count, count;
  int64_t step;    // The pixels from one window to the next.
  bool in_threes;  // Whether each three taps are pixels that follow one another.
};

struct ByteSummary {
  int64_t least, greatest, total;
};

// Sums are written as rows of `width`, for whole tiles, and wrap.
struct SimdByteSums {
  int64_t width, tile_rows;
  bool in_pairs;                     // Then chunks have bounds, and their headers need not be kept.
  const SimdByteWinograd* winograd;  // Null where it would gain nothing.
  ByteSummary (*summarize)(const uint8_t* bytes, int64_t size);
  // Makes one step of four whole rows, less `centre`.
  void (*interleave)(const uint8_t* rows, int64_t stride, uint8_t centre, int8_t* step);
  // Writes the headers, unless they are null, and the bounds of a panel whose steps are in place.
  void (*survey_panel)(const int8_t* data, int64_t steps, int8_t* headers, ByteChunk* chunks);
  // Lays out the rows from `first` up to `last`, which are whole tiles, with these bits flipped,
  // and finds their sums and bounds. They follow one another at `in`, and a chunk more may be read.
  void (*pack_rows)(const uint8_t* in, int64_t first, int64_t last, uint8_t flip,
                    const ByteRows& rows);
  void (*multiply)(const ByteRows& rows, const BytePanel& panel, int32_t* sums);
  void (*make_pixels)(const ChannelBytes& in, float* pixels);
  void (*multiply_pixels)(const PixelWindows& windows, int32_t* sums);
  // `out` has a row of `rows` bytes for each column.
  void (*transpose)(const uint8_t* in, int64_t stride, int64_t rows, int64_t columns, uint8_t* out,
                    int64_t out_stride);
  // Each peak becomes the larger of itself and its byte, in the order that they have once flipped.
  void (*raise)(const uint8_t* in, int64_t size, uint8_t flip, uint8_t* peaks);
};

// For the best instruction set that this CPU has.
const SimdByteSums& SelectSimdByteSums();

}  // namespace shapeproof
