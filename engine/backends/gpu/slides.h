// Windows over images whose channels come last.
#pragma once

#include "engine/backends/gpu/kernels/image.h"
#include "engine/backends/gpu/launching.h"
#include "engine/backends/portable/window.h"

namespace shapeproof::gpu {

// For the call's first input and output, and its param "pads_begin".
Window ChannelsLastWindow(const KernelCall& call, const Shape& kernel, const Shape& strides,
                          const Shape& dilations);

// `slide` has its kind, and all that is special to that.
absl::Status LaunchSlide(Gpu& gpu, const KernelCall& call, const Window& window, Slide slide);

}  // namespace shapeproof::gpu
