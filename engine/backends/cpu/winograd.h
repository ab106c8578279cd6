#pragma once

#include <memory>
#include <optional>

#include "engine/backends/cpu/image_window.h"

namespace shapeproof {

// The filters of a 3x3 convolution with strides and dilations of 1, as Winograd's terms.
//
// Each output of a tile is worked out from all of the tile's pixels, and those outside its window
// cancel only up to rounding. So a tile in which one pixel dwarfs a window is done directly.
class WinogradFilters {
 public:
  // Whether the terms are worth their memory, four times that of the filters.
  static bool Pays(int64_t in_channels, int64_t out_channels);
  // `panels` are the filters as a right matrix, with a row for each tap and input channel. Nothing
  // if a weight is so large that terms could overflow, or if a filter ignores a channel.
  static absl::StatusOr<std::optional<WinogradFilters>> Make(const CpuContext& cpu,
                                                             std::shared_ptr<float> panels,
                                                             int64_t in_channels,
                                                             int64_t out_channels);

  // Does nothing and gives false if the direct way is faster: the image is small, or many of its
  // tiles are uneven.
  absl::StatusOr<bool> TryToConvolve(const CpuContext& cpu, const ImageWindow& window,
                                     const float* in, const Epilogue& epilogue, float* out,
                                     Scratch& scratch) const;

 private:
  // For each tile, whether it must be done directly.
  absl::StatusOr<const bool*> FindUnevenTiles(const CpuContext& cpu, const ImageWindow& window,
                                              const float* in, Scratch& scratch) const;

  std::shared_ptr<float> panels_;
  std::shared_ptr<float> gains_;  // How much each input channel counts, up to 1.
  std::shared_ptr<float> terms_;  // A right matrix for each.
  std::shared_ptr<float> zeros_;  // A pixel of the padding.
};

}  // namespace shapeproof
