// Functors as simple loops along a row, which the compiler turns into vectors or `memcpy`.

#include <cstring>
#include <numeric>

#include "engine/backends/cpu/fast_paths.h"

namespace shapeproof {

bool RunFast(const CpuContext& cpu, const PadFunctor& functor) {
  const PaddedAxis& axis = functor.axes[functor.rank - 1];
  cpu.pool.ForEach(functor.size / axis.size, axis.size + 16, [&](int64_t row) {
    const int64_t start = functor.Source(row, functor.rank - 1);
    for (int64_t i = 0; i < axis.size;) {
      const int64_t source = start < 0 ? -1 : axis.Source(functor.mode, i),
                    to = row * axis.size + i;
      const bool whole = source == 0 && (i == axis.before || functor.mode == PadMode::kWrap);
      const int64_t length = whole ? std::min(axis.kept, axis.size - i) : 1;
      if (whole) {
        std::memcpy(static_cast<char*>(functor.out) + to * functor.bytes,
                    static_cast<const char*>(functor.in) + start * functor.bytes,
                    length * functor.bytes);
      } else {
        functor.Write(to, source < 0 ? -1 : start + source);
      }
      i += length;
    }
  });
  return true;
}

bool RunFast(const CpuContext& cpu, const ClipFunctor<float>& functor) {
  cpu.pool.ForRanges(functor.size, 1, [&](int64_t begin, int64_t end) {
    const float low = functor.low.value(), high = functor.high.value();
    for (int64_t i = begin; i < end; ++i) functor.out[i] = Clamped(functor.in[i], low, high);
  });
  return true;
}

bool RunFast(const CpuContext& cpu, const RmsNormFunctor<float>& functor) {
  const LayerNormFunctor<float>& layer = functor.layer;
  const bool repeats = layer.affine.inner_strides()[0] == 0;
  cpu.pool.ForEach(layer.rows, 2 * layer.row_size, [&](int64_t row) {
    const int64_t start = row * layer.row_size;
    const double inverse =
        functor.Inverse(std::transform_reduce(layer.in + start, layer.in + start + layer.row_size,
                                              0.0, std::plus(), [](double x) { return x * x; }));
    ForEachRun(layer.affine, start, start + layer.row_size,
               [&](int64_t first, const auto& at, int64_t length) {
                 const float factor = static_cast<float>(inverse), *scale = layer.scale + at[0];
                 for (int64_t i = 0; i < length; ++i)
                   layer.out[first + i] = layer.in[first + i] * factor * scale[repeats ? 0 : i];
               });
    functor.Record(row, inverse);
  });
  return true;
}

}  // namespace shapeproof
