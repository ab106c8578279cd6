#include <algorithm>

#include "engine/backends/cpu/fast_paths.h"
#include "engine/backends/cpu/window_walk.h"

namespace shapeproof {
namespace {

void PoolPlane(const CpuContext& cpu, const MaxPoolFunctor<float>& functor, int64_t plane) {
  const Window& window = functor.window;
  const int64_t size = Volume(window.out);
  const int64_t step = window.strides[2];
  const float* in = functor.in + plane * Volume(window.in);
  float* out = functor.out + plane * size;
  std::fill_n(out, size, Least<float>());
  // Without NaNs, a maximum is one instruction and no branch.
  if (!IsNan(cpu.rows.largest(in, Volume(window.in)))) {
    ForEachTapRow(window, window.out, window.in,
                  [=](int64_t /*tap*/, int64_t to, int64_t from, int64_t length) {
                    for (int64_t i = 0; i < length; ++i) {
                      const float best = out[to + i];
                      const float value = in[from + i * step];
                      out[to + i] = best > value ? best : value;
                    }
                  });
  }
  // The functor does what is left: planes with a NaN, and windows that hold nothing or only -inf.
  for (int64_t i = 0; i < size; ++i) {
    if (out[i] == Least<float>()) functor(plane * size + i);
  }
}

}  // namespace

bool RunFast(const CpuContext& cpu, const MaxPoolFunctor<float>& functor) {
  const Window& window = functor.window;
  if (functor.indices != nullptr || window.KernelInside() != window.kernel) return false;
  cpu.pool.ForEach(window.batch * window.out_channels,
                   WrappingMul(functor.cost(), Volume(window.out)),
                   [&](int64_t plane) { PoolPlane(cpu, functor, plane); });
  return true;
}

}  // namespace shapeproof
