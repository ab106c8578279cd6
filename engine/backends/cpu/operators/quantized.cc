#include "engine/backends/cpu/operators/quantized.h"

#include <array>

#include "engine/backends/cpu/cpu_context.h"

namespace shapeproof {

ByteScale DynamicScale(const CpuCall& c, const float* x, int64_t size) {
  std::array<RealRange, 64> ranges;
  const int64_t tasks =
      std::min(c.cpu.pool.TaskCount(static_cast<double>(size) / 2), std::ssize(ranges));
  c.cpu.pool.RunTasks(tasks, [&](int64_t task) {
    const int64_t begin = size * task / tasks, end = size * (task + 1) / tasks;
    ranges[task] = SelectSimdByteScales().range(x + begin, end - begin);
  });
  RealRange all;
  for (const RealRange& some : absl::MakeSpan(ranges).first(tasks))
    all = {std::min(all.low, some.low), std::max(all.high, some.high)};
  const ByteRange range = ByteRange::Over(all.low, all.high);
  return {range.scale, range.zero};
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
