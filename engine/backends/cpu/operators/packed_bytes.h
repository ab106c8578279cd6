// 8-bit weights, laid out for the kernels of simd_byte_sums.h.
#pragma once

#include <array>
#include <optional>

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/cpu/operators/simd_byte_sums.h"

namespace shapeproof {

// Matrices that follow one another in a tensor of u8 or i8.
struct ByteMatrices {
  // The last two axes of the shape are a matrix, and a single axis is a column.
  static ByteMatrices OfProduct(const DeviceTensor& weights, bool transposed = false);
  // A matrix for each group of a convolution, whose depth goes by tap and then by channel.
  static ByteMatrices OfFilters(const DeviceTensor& weights, int64_t groups);

  const uint8_t* data;
  uint8_t flip;  // Makes them unsigned.
  int64_t count, depth, columns;
  // 0 if they are stored row by row. Otherwise each column is, by channel and then by tap.
  int64_t taps;
  bool are_filters = false;
};

struct PackedBytes {
  int64_t Panels() const { return CeilDiv(columns, simd->width); }
  int64_t Steps() const { return CeilDiv(depth, kStepDepth); }
  int64_t Chunks() const { return CeilDiv(depth, kChunkDepth); }
  int64_t StepBytes() const { return kStepDepth * simd->width; }
  int64_t PanelBytes() const { return (headers + Steps()) * StepBytes(); }
  BytePanel Panel(int64_t matrix, int64_t panel) const;

  const SimdByteSums* simd;
  int64_t count, depth, columns;
  // A weight is stored as (weight ^ flip) - centre. Small ones let the sums stay narrow.
  uint8_t flip, centre;
  int64_t headers = 0, bounds = 0;  // In each panel.
  // For filters that Winograd's method may take: the largest sum of a column's positive weights, or
  // of its negative ones.
  std::optional<int64_t> reach = {};
  int8_t* data = nullptr;
  ByteChunk* chunks = nullptr;
};

// What a kernel packed when it was made, if it is a constant. Otherwise it is packed into scratch
// memory. `slot` is its place among the kernel's packed inputs.
absl::StatusOr<PackedBytes> PackedWeights(const CpuCall& c, const ByteMatrices& matrices,
                                          size_t slot = 0);

// For CpuKernel::pack.
absl::StatusOr<std::shared_ptr<void>> PackColumns(const Tensor& matrix);

// A kernel that packs those of its weights that are constants. Kernels share what they have packed
// of one constant.
struct BytePackingKernel {
  CpuKernel kernel;
  bool convolves;
  std::array<int, 2> weights;  // Its inputs, or -1.
};

KernelOr CreateBytePackingKernel(const CpuContext& cpu, const KernelRequest& request,
                                 const BytePackingKernel& kernel);

std::vector<BytePackingKernel> ByteProductKernels();
BytePackingKernel QuantizedLstmKernel();

// Whether each filter reads only the channel that it writes. Such filters are not packed.
inline bool IsDepthwise(const ByteMatrices& filters) {
  return filters.count > 1 && filters.columns == 1 && filters.depth == filters.taps;
}

}  // namespace shapeproof
