// Windows over images whose channels come last.
#pragma once

#include <cstdint>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/device.h"

namespace shapeproof {

struct WindowAxis {
  int64_t in = 1, out = 1, taps = 1, stride = 1, dilation = 1, pad = 0;

  // How far the windows reach, from the start of the padding.
  int64_t reach() const { return (out - 1) * stride + (taps - 1) * dilation + 1; }
};

// An image with one spatial axis has a single line.
struct ImageWindow {
  // For the call's first input and output, and its param "pads_begin".
  static ImageWindow Of(const KernelCall& call, absl::Span<const int64_t> kernel,
                        absl::Span<const int64_t> strides, absl::Span<const int64_t> dilations);

  int64_t batch, in_channels, out_channels;
  WindowAxis y, x;
};

// Runs a kernel on every output. `whole` gives the tensors, the weights, the bias and the
// activation.
void ForEachWindowRun(const CpuContext& cpu, const ImageWindow& window, WindowKernel kernel,
                      const WindowRun& whole);

}  // namespace shapeproof
