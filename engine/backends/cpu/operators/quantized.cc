#include "engine/backends/cpu/operators/quantized.h"

#include <array>

namespace shapeproof {

ByteRange ByteRangeOf(const float* x, int64_t size) {
  // Separate lanes let the compiler use vectors.
  constexpr int64_t kLanes = 32;
  std::array<float, kLanes> lows{}, highs{};
  for (int64_t start = 0; start < size; start += kLanes) {
    for (int64_t i = 0, lanes = std::min(kLanes, size - start); i < lanes; ++i) {
      lows[i] = x[start + i] < lows[i] ? x[start + i] : lows[i];
      highs[i] = x[start + i] > highs[i] ? x[start + i] : highs[i];
    }
  }
  return ByteRange::Over(std::ranges::min(lows), std::ranges::max(highs));
}

absl::StatusOr<Window> WindowOf(const KernelCall& call, bool channels_last) {
  SP_ASSIGN_OR_RETURN(Window window, WindowOf(call));
  if (!channels_last) return window;
  const Shape &in = call.inputs[0].shape, &out = call.outputs[0].shape;
  window.in_channels = in.back();
  window.out_channels = out.back();
  std::copy_backward(in.begin() + 1, in.end() - 1, window.in.end());
  std::copy_backward(out.begin() + 1, out.end() - 1, window.out.end());
  return window;
}

}  // namespace shapeproof
