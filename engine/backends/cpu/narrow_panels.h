// Weights of f16 and bf16, packed as they are.
#pragma once

#include <cstdint>
#include <memory>

#include "engine/backends/cpu/gemm.h"

namespace shapeproof {

// Where the file has the elements of `size.batches` right matrices, which lie one after another.
// Their rows go through the channels of one tap, and then of the next.
struct NarrowLayout {
  int64_t channel_stride, column_stride;
  int64_t taps = 1;  // Those of a channel are neighbours.
};

// As PackRight, with two elements in the room of each float.
absl::StatusOr<std::shared_ptr<float>> PackNarrowRight(const CpuContext& cpu, const GemmSize& size,
                                                       const Tensor& weights,
                                                       const NarrowLayout& layout);

// The weights as f32, which they may be already.
absl::StatusOr<Tensor> WidenedWeights(const CpuContext& cpu, const Tensor& weights);

}  // namespace shapeproof
