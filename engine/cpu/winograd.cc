#include "engine/cpu/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/status_macros.h"
#include "engine/cpu/gemm.h"
#include "engine/cpu/memory.h"

namespace shapeproof {
namespace {

constexpr int64_t kMaxFilters = int64_t{256} * 256;
// The terms of this many tiles are made, multiplied and gathered together.
constexpr int64_t kChunkTiles = 96;
// Keeps the 36 streams of terms out of one another's cache sets.
constexpr int64_t kSkew = 16;

struct Tiling {
  explicit Tiling(const ImageWindow& window)
      : down(CeilDiv(window.y.out, kWinogradOut)),
        across(CeilDiv(window.x.out, kWinogradOut)),
        count(window.batch * down * across) {}

  // The image, and the first line and pixel of the tile's output.
  std::array<int64_t, 3> Locate(int64_t tile) const {
    return {tile / across / down, tile / across % down * kWinogradOut,
            tile % across * kWinogradOut};
  }

  int64_t down, across, count;
};

}  // namespace

bool WinogradFilters::Pays(int64_t in_channels, int64_t out_channels) {
  return in_channels % kWinogradChannels == 0 && out_channels % kWinogradChannels == 0 &&
         in_channels * out_channels <= kMaxFilters;
}

absl::StatusOr<WinogradFilters> WinogradFilters::Make(const CpuContext& cpu, const float* panels,
                                                      int64_t in_channels, int64_t out_channels) {
  WinogradFilters filters;
  const int64_t columns = PaddedColumns(cpu, out_channels);
  const int64_t panel_size = in_channels * cpu.gemm.panel_width;
  SP_ASSIGN_OR_RETURN(filters.terms_, AllocateFloats({kWinogradTerms, columns, in_channels}));
  cpu.pool.ForRanges(
      columns / cpu.gemm.panel_width, kWinogradTerms * panel_size, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          cpu.winograd.filters(panels + i * 9 * panel_size, panel_size, panel_size,
                               filters.terms_.get() + i * panel_size, columns * in_channels);
        }
      });
  SP_ASSIGN_OR_RETURN(filters.zeros_, AllocateFloats({in_channels}));
  std::fill_n(filters.zeros_.get(), in_channels, 0.0F);
  return filters;
}

bool WinogradFilters::Suits(const CpuContext& cpu, const ImageWindow& window, const float* in) {
  // With its transforms, a tile costs about as much as 8 pixels done directly.
  const int64_t size = window.batch * window.y.in * window.x.in * window.in_channels;
  return size > 0 && 8 * Tiling(window).count < window.batch * window.y.out * window.x.out &&
         std::isfinite(cpu.rows.sum(in, size));
}

absl::Status WinogradFilters::Convolve(const CpuContext& cpu, const ImageWindow& window,
                                       const float* in, const Epilogue& epilogue, float* out,
                                       Scratch& scratch) const {
  const WindowAxis& y = window.y;
  const WindowAxis& x = window.x;
  const int64_t ins = window.in_channels;
  const int64_t outs = window.out_channels;
  const Tiling tiling(window);
  const int64_t chunk = CeilDiv(tiling.count, CeilDiv(tiling.count, kChunkTiles));
  const int64_t in_stride = chunk * ins + kSkew;
  const int64_t out_stride = chunk * outs + kSkew;
  SP_ASSIGN_OR_RETURN(float* const in_terms, TakeFloats(scratch, {kWinogradTerms, in_stride}));
  SP_ASSIGN_OR_RETURN(float* const out_terms, TakeFloats(scratch, {kWinogradTerms, out_stride}));

  const auto spread = [&](int64_t tile, float* terms) {
    const auto [image, top, left] = tiling.Locate(tile);
    std::array<const float*, kWinogradTerms> pixels;
    for (int i = 0; i < kWinogradTerms; ++i) {
      const int64_t line = top - y.pad + i / kWinogradIn;
      const int64_t pixel = left - x.pad + i % kWinogradIn;
      const bool inside = line >= 0 && line < y.in && pixel >= 0 && pixel < x.in;
      pixels[i] = inside ? in + ((image * y.in + line) * x.in + pixel) * ins : zeros_.get();
    }
    cpu.winograd.input(pixels.data(), ins, terms, in_stride);
  };
  const auto operands = [&](int64_t term) {
    return GemmOperands{{in_terms + term * in_stride, ins},
                        terms_.get() + term * PaddedColumns(cpu, outs) * ins,
                        out_terms + term * out_stride,
                        outs};
  };
  const auto gather = [&](int64_t tile, const float* terms) {
    const auto [image, top, left] = tiling.Locate(tile);
    const int64_t at = ((image * y.out + top) * x.out + left) * outs;
    cpu.winograd.output(
        terms, out_stride,
        {out + at, x.out * outs, outs, std::min<int64_t>(kWinogradOut, y.out - top),
         std::min<int64_t>(kWinogradOut, x.out - left), epilogue.bias,
         epilogue.addend != nullptr ? epilogue.addend + at : nullptr, epilogue.activation});
  };
  for (int64_t first = 0; first < tiling.count; first += chunk) {
    const int64_t tiles = std::min(chunk, tiling.count - first);
    cpu.pool.ForRanges(tiles, 2 * ins * kWinogradTerms, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) spread(first + i, in_terms + i * ins);
    });
    PackedGemm(cpu, {kWinogradTerms, tiles, outs, ins}, operands);
    cpu.pool.ForRanges(tiles, 2 * outs * kWinogradTerms, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) gather(first + i, out_terms + i * outs);
    });
  }
  return absl::OkStatus();
}

}  // namespace shapeproof
