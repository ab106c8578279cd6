#pragma once

#include <memory>

#include "engine/cpu/image_window.h"

namespace shapeproof {

// The filters of a 3x3 convolution with strides and dilations of 1, as Winograd's terms.
class WinogradFilters {
 public:
  // Whether the terms are worth their memory, four times that of the filters.
  static bool Pays(int64_t in_channels, int64_t out_channels);
  // `panels` are the filters as a right matrix, with a row for each tap and input channel.
  static absl::StatusOr<WinogradFilters> Make(const CpuContext& cpu, const float* panels,
                                              int64_t in_channels, int64_t out_channels);

  // False if the image is too small, or if it has an infinity or a NaN, which would spread over a
  // whole tile.
  static bool Suits(const CpuContext& cpu, const ImageWindow& window, const float* in);
  absl::Status Convolve(const CpuContext& cpu, const ImageWindow& window, const float* in,
                        const Epilogue& epilogue, float* out, Scratch& scratch) const;

 private:
  std::shared_ptr<float> terms_;  // A right matrix for each.
  std::shared_ptr<float> zeros_;  // A pixel of the padding.
};

}  // namespace shapeproof
