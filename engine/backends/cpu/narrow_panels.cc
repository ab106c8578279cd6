#include "engine/backends/cpu/narrow_panels.h"

#include <algorithm>

#include "base/status_macros.h"
#include "engine/backends/cpu/memory.h"

namespace shapeproof {

absl::StatusOr<std::shared_ptr<float>> PackNarrowRight(const CpuContext& cpu, const GemmSize& size,
                                                       const Tensor& weights,
                                                       const NarrowLayout& layout) {
  const int64_t width = cpu.gemm.panel_width;
  const int64_t panels = CeilDiv(size.columns, width);
  const int64_t channels = size.depth / layout.taps;
  SP_ASSIGN_OR_RETURN(std::shared_ptr<float> packed,
                      AllocateFloats({size.batches, panels, size.depth, width / 2}));
  cpu.pool.ForEach(size.batches * panels, size.depth * width, [&](int64_t i) {
    const int64_t first = i % panels * width;
    const int64_t columns = std::min(width, size.columns - first);
    const uint16_t* corner = weights.as<uint16_t>() + i / panels * size.depth * size.columns +
                             first * layout.column_stride;
    uint16_t* row = reinterpret_cast<uint16_t*>(packed.get()) + i * size.depth * width;
    if (columns < width) std::fill_n(row, size.depth * width, 0);
    for (int64_t tap = 0; tap < layout.taps; ++tap) {
      for (int64_t channel = 0; channel < channels; ++channel, row += width) {
        const uint16_t* in = corner + channel * layout.channel_stride + tap;
        if (layout.column_stride == 1) {
          std::copy_n(in, columns, row);
          continue;
        }
        for (int64_t k = 0; k < columns; ++k) row[k] = in[k * layout.column_stride];
      }
    }
  });
  return packed;
}

absl::StatusOr<Tensor> WidenedWeights(const CpuContext& cpu, const Tensor& weights) {
  if (weights.dtype == DType::kF32) return weights;
  SP_ASSIGN_OR_RETURN(Tensor wide, Tensor::Allocate(DType::kF32, weights.shape));
  cpu.gemm.For(weights.dtype).widen(weights.data.get(), wide.as<float>(), weights.size());
  return wide;
}

}  // namespace shapeproof
