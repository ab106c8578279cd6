// Bodies as plain loops along a row, which the compiler turns into vectors or `memcpy`.

#include <cstring>
#include <numeric>

#include "engine/backends/cpu/fast_paths.h"

namespace shapeproof {

bool RunFast(const CpuContext& cpu, const PadBody& body) {
  const PaddedAxis& axis = body.axes[body.rank - 1];
  cpu.pool.ForRanges(body.size / axis.size, axis.size + 16, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t start = body.Source(row, body.rank - 1);
      for (int64_t i = 0; i < axis.size;) {
        const int64_t source = start < 0 ? -1 : axis.Source(body.mode, i), to = row * axis.size + i;
        const bool whole = source == 0 && (i == axis.before || body.mode == PadMode::kWrap);
        const int64_t length = whole ? std::min(axis.kept, axis.size - i) : 1;
        if (whole) {
          std::memcpy(static_cast<char*>(body.out) + to * body.bytes,
                      static_cast<const char*>(body.in) + start * body.bytes, length * body.bytes);
        } else {
          body.Write(to, source < 0 ? -1 : start + source);
        }
        i += length;
      }
    }
  });
  return true;
}

bool RunFast(const CpuContext& cpu, const ClipBody<float>& body) {
  cpu.pool.ForRanges(body.size, 1, [&](int64_t begin, int64_t end) {
    const float low = body.low.value(), high = body.high.value();
    for (int64_t i = begin; i < end; ++i) body.out[i] = Clamped(body.in[i], low, high);
  });
  return true;
}

bool RunFast(const CpuContext& cpu, const RmsNormBody<float>& body) {
  const LayerNormBody<float>& layer = body.layer;
  const bool repeats = layer.affine.inner_strides()[0] == 0;
  cpu.pool.ForRanges(layer.rows, 2 * layer.row_size, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t start = row * layer.row_size;
      const double inverse =
          body.Inverse(std::transform_reduce(layer.in + start, layer.in + start + layer.row_size,
                                             0.0, std::plus(), [](double x) { return x * x; }));
      ForEachRun(layer.affine, start, start + layer.row_size,
                 [&](int64_t first, const auto& at, int64_t length) {
                   const float factor = static_cast<float>(inverse), *scale = layer.scale + at[0];
                   for (int64_t i = 0; i < length; ++i)
                     layer.out[first + i] = layer.in[first + i] * factor * scale[repeats ? 0 : i];
                 });
      body.Record(row, inverse);
    }
  });
  return true;
}

}  // namespace shapeproof
