// The matrix product of 8-bit integers, for every operator that has one in it.
//
// Each task gathers a block of the left operand's rows, multiplies it by one panel of weights after
// another, and finishes each panel's results while they are in the cache.
#pragma once

#include "engine/backends/cpu/operators/packed_bytes.h"
#include "engine/backends/cpu/operators/quantized.h"

namespace shapeproof {

// One of the products of a batch.
struct ProductPart {
  int64_t matrix = 0;  // Of the weights.
  int64_t start = 0;   // In the output.
  ColumnTerms terms = {};
};

struct ByteProduct {
  // Writes `count` rows of a part's left operand from row `first` on, one after another. It may
  // write up to kChunkDepth bytes past them.
  absl::FunctionRef<void(int64_t part, int64_t first, int64_t count, uint8_t* out)> gather;
  absl::FunctionRef<ProductPart(int64_t part)> locate;
  ByteScale left;  // Its scale is not read.
  SumsOutput output;
  // How far apart the output's rows lie, and its columns. One of them is 1.
  int64_t row_stride, column_stride = 1;
  // Offsets that vary along the rows, and their strides.
  const int32_t* offsets = nullptr;
  std::array<int64_t, 2> offset_strides = {};
};

// The tasks and the scratch memory for products of one size, which can then run any number of
// times.
class ByteMultiplier {
 public:
  static absl::StatusOr<ByteMultiplier> Of(const CpuCall& c, const PackedBytes& weights,
                                           int64_t parts, int64_t rows);

  void Run(const CpuCall& c, const ByteProduct& product) const;
  // For one part, whose left operand is a dense matrix of bytes.
  void Run(const CpuCall& c, const uint8_t* left, ByteScale code, const ProductPart& part,
           const SumsOutput& output) const;
  // The same for reals, which it quantises as DynamicQuantizeLinear does.
  void Run(const CpuCall& c, const float* left, ProductPart part, const SumsOutput& output) const;

 private:
  absl::Status Plan(const CpuCall& c, const PackedBytes& weights, int64_t parts, int64_t rows);
  void RunTask(const CpuCall& c, const ByteProduct& product, int64_t task) const;
  ByteRows GatherRows(const ByteProduct& product, int64_t part, int64_t first, int64_t count,
                      bool needs_sums, uint8_t* room) const;

  PackedBytes weights_ = {};
  int64_t parts_ = 0, rows_ = 0, block_rows_ = 0;
  int64_t gathered_rows_ = 0;  // At a time, before they are packed.
  int64_t row_tasks_ = 0, column_tasks_ = 0, room_bytes_ = 0;
  uint8_t* room_ = nullptr;
};

// All the rows of `a` times the one matrix of weights `b`, as f32.
absl::Status MultiplyToReals(const CpuCall& c, const Quantised& a, const Quantised& b, float* out);

// Of input 0 by `weights`, with the call's window. The terms are by output channel.
absl::Status ConvolveBytes(const CpuCall& c, ByteScale code, const DeviceTensor& weights,
                           const ColumnTerms& terms, const SumsOutput& output);

// The same for depthwise filters, and `images` with their channels last.
absl::Status ConvolveByteChannels(const CpuCall& c, const Window& window, CodedBytes images,
                                  const ByteMatrices& filters, const ColumnTerms& terms,
                                  const SumsOutput& output, const ImageSteps& to);

// Whether Winograd's method is exact for these filters, and quicker.
bool TakesByteWinograd(const Window& window, const PackedBytes& filters, ByColumn<uint8_t> zeros);
absl::Status ConvolveByteWinograd(const CpuCall& c, const Window& window, CodedBytes images,
                                  const PackedBytes& filters, const ColumnTerms& terms,
                                  const SumsOutput& output, const ImageSteps& to);

}  // namespace shapeproof
