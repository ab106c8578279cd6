// With a dilation of d, a *block* of 4d outputs is d interleaved tiles. A few blocks make a
// *chunk*, whose terms stay in the cache while the panels of the filters go by.

#include "engine/backends/cpu/line_winograd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <utility>

#include "base/status_macros.h"
#include "engine/backends/cpu/gemm.h"

namespace shapeproof {
namespace {

constexpr int64_t kMaxLineTaps = 33;
// Longer sums of terms would lose more to rounding than the direct way's do.
constexpr int64_t kMaxLineDepth = 2048;
// Of a chunk. They share the cost of the filters' transform.
constexpr int64_t kMaxLineTiles = 192;
// So many rows of a panel keep the streams of terms out of one another's cache sets.
constexpr int64_t kLineSkew = 3;

// Segment s has the taps from 4s - lead on. The last one may have a fifth. Three taps are cheapest
// in the middle of the five, where they need neither end's term.
struct LineSegments {
  explicit LineSegments(int64_t taps)
      : lead(taps % kLineTile == 3 ? 1 : 0),
        count((taps + lead) / kLineTile),
        has_fifth(taps % kLineTile == 1) {}

  // The segments that have this term.
  std::pair<int64_t, int64_t> With(int term) const {
    if (term == kLineTerms - 1) return {has_fifth ? count - 1 : count, count};
    return {term == 0 ? lead : 0, count};
  }

  LineTerms TermsAt(float* data, int64_t stride) const {
    return {data, stride, count > lead, has_fifth};
  }

  int64_t lead, count;
  bool has_fifth;
};

// An image as lines that the filters run along.
struct ImageLines {
  static std::optional<ImageLines> Of(const ImageWindow& window) {
    const auto is_kept = [](const WindowAxis& axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.out == axis.in;
    };
    if (is_kept(window.y)) return ImageLines{window.batch * window.y.in, window.x};
    if (is_kept(window.x) && window.x.in == 1) return ImageLines{window.batch, window.y};
    return std::nullopt;
  }

  int64_t count;
  WindowAxis axis;
};

// In products of one pixel with one tap.
double CostOfTiles(const CpuContext& cpu, const FilterPanels& filters, int64_t tiles) {
  // The filters' transform takes as long as this many tiles. A pixel's takes as long as its
  // products with so many channels, and half a panel costs two thirds of a whole one.
  constexpr double kFilterTiles = 4, kInputChannels = 56, kOutputChannels = 40;
  const LineSegments segments(filters.taps);
  const int64_t products =
      (kLineTerms - 1) * segments.count - segments.lead + (segments.has_fifth ? 1 : 0);
  const auto outs =
      static_cast<double>(std::max<int64_t>(filters.outs, cpu.gemm.panel_width * 2 / 3));
  return (static_cast<double>(tiles) + kFilterTiles) * static_cast<double>(products) +
         static_cast<double>(tiles) *
             (kInputChannels / outs + kOutputChannels / static_cast<double>(filters.ins));
}

// Some outputs of one line, and some of their channels.
struct LineChunk {
  const float* in;  // The line's start, as are the next two.
  float* out;
  const float* addend;
  int64_t first, outputs;
  int64_t first_column, end_column;
};

// Convolves one chunk after another, in memory of its own.
class LineWorker {
 public:
  LineWorker(const CpuContext& cpu, const LineWinograd& conv, const WindowAxis& axis,
             const Epilogue& epilogue, int64_t most_tiles)
      : cpu_(cpu),
        conv_(conv),
        axis_(axis),
        epilogue_(epilogue),
        segments_(axis.taps),
        width_(cpu.gemm.panel_width),
        ins_(conv.filters.ins),
        outs_(conv.filters.outs),
        block_(kLineTile * axis.dilation),
        most_pixels_(kLineTile * most_tiles + segments_.count * block_),
        in_stride_((most_pixels_ / kLineTile * ins_ / width_ + kLineSkew) * width_),
        filter_stride_((segments_.count * ins_ + kLineSkew) * width_),
        out_stride_((most_tiles + kLineSkew) * width_) {}

  int64_t RoomSize() const {
    const int64_t wide = conv_.filters.dtype == DType::kF32 ? 0 : axis_.taps * ins_ * width_;
    return kLineTerms * (in_stride_ + filter_stride_ + out_stride_) +
           PaddedColumns(cpu_, 3 * most_pixels_) + wide;
  }

  void Occupy(float* room) {
    in_terms_ = room;
    filter_terms_ = in_terms_ + kLineTerms * in_stride_;
    out_terms_ = filter_terms_ + kLineTerms * filter_stride_;
    energies_ = out_terms_ + kLineTerms * out_stride_;
    wide_panel_ = energies_ + PaddedColumns(cpu_, 3 * most_pixels_);
  }

  void Convolve(const LineChunk& chunk) {
    const int64_t blocks = CeilDiv(chunk.outputs, block_);
    if (2 * MarkUneven(chunk, blocks) > blocks) {
      std::fill_n(uneven_.begin(), blocks, true);
    } else {
      ConvolveTiles(chunk, blocks);
    }
    for (int64_t begin = 0, end = 0; begin < blocks; begin = end) {
      while (end < blocks && uneven_[end] == uneven_[begin]) ++end;
      const int64_t first = chunk.first + begin * block_;
      const int64_t count = std::min(end * block_, chunk.outputs) - begin * block_;
      uneven_[begin] ? ConvolveDirectly(chunk, first, count) : ApplyCurve(chunk, first, count);
    }
  }

 private:
  // How far the windows of so many outputs reach.
  int64_t Reach(int64_t outputs) const { return outputs + (axis_.taps - 1) * axis_.dilation; }

  // Fills `count` items of `size` floats, for the pixels that the outputs from `first` on read:
  // with zeros in the padding, and by write(first pixel, pixels, where) inside the image.
  template <typename Write>
  void FillPadded(int64_t first, int64_t count, int64_t size, float* out,
                  const Write& write) const {
    const int64_t start = first - axis_.pad;
    const int64_t begin = std::clamp<int64_t>(-start, 0, count);
    const int64_t end = std::clamp(axis_.in - start, begin, count);
    std::fill_n(out, begin * size, 0.0F);
    if (begin < end) write(start + begin, end - begin, out + begin * size);
    std::fill(out + end * size, out + count * size, 0.0F);
  }

  // Gives the number of blocks that have an uneven tile.
  int64_t MarkUneven(const LineChunk& chunk, int64_t blocks) {
    const int64_t dilation = axis_.dilation, size = blocks * block_;
    FillPadded(chunk.first, Reach(size), 1, energies_, [&](int64_t at, int64_t count, float* out) {
      cpu_.winograd.energies(chunk.in + at * ins_, count, conv_.gains.get(), ins_, out);
    });
    float* const windows = energies_ + most_pixels_;
    float* const peaks = windows + most_pixels_;
    for (const auto& [opcode, out] :
         {std::pair(fused::Opcode::kAdd, windows), std::pair(fused::Opcode::kMax, peaks)}) {
      const BinaryRow fold = cpu_.rows.find_binary(opcode);
      for (int64_t tap = 1; tap < axis_.taps; ++tap)
        fold({tap == 1 ? energies_ : out, false}, {energies_ + tap * dilation, false}, out, size);
    }
    // From four taps on, a pixel may lie in every window of a tile, and must not hide there.
    const auto energy = [&](int64_t at) {
      return axis_.taps < kLineTile ? windows[at] : windows[at] - peaks[at];
    };
    for (int64_t block = 0; block < blocks; ++block) {
      uneven_[block] = false;
      const int64_t end = std::min(block * block_ + dilation, chunk.outputs);
      for (int64_t at = block * block_; at < end; ++at) {
        float weakest = energy(at);
        for (int64_t x = 1; x < kLineTile; ++x) {
          if (at + x * dilation < chunk.outputs)
            weakest = std::min(weakest, energy(at + x * dilation));
        }
        // The first window and the last cover the tile.
        uneven_[block] |= IsUneven(windows[at] + windows[at + block_ - dilation], weakest);
      }
    }
    return std::count(uneven_.begin(), uneven_.begin() + blocks, true);
  }

  // Segment s of a tile reads the terms of the tile that lies s blocks on.
  void SpreadInput(const LineChunk& chunk, int64_t blocks) const {
    const int64_t dilation = axis_.dilation;
    LineTerms terms = segments_.TermsAt(in_terms_, in_stride_);
    for (int64_t block = 0; block < blocks + segments_.count - 1; ++block) {
      const int64_t start = chunk.first + block * block_ - axis_.pad - segments_.lead * dilation;
      for (int64_t phase = 0; phase < dilation; ++phase, terms.data += ins_) {
        std::array<const float*, kLineTerms> pixels;
        for (int x = 0; x < kLineTerms; ++x) {
          const int64_t at = start + phase + x * dilation;
          pixels[x] = at >= 0 && at < axis_.in ? chunk.in + at * ins_ : conv_.zeros.data();
        }
        conv_.simd.input(pixels.data(), ins_, terms);
      }
    }
  }

  void SpreadPanel(int64_t column) const {
    const float* const panel = conv_.filters.Widened(cpu_, column, wide_panel_);
    const int64_t size = ins_ * width_;
    for (int64_t s = 0; s < segments_.count; ++s) {
      conv_.simd.filters(panel + (kLineTile * s + 1 - segments_.lead) * size, size,
                         {filter_terms_ + s * size, filter_stride_, s >= segments_.lead,
                          segments_.has_fifth && s + 1 == segments_.count});
    }
  }

  void ConvolveTiles(const LineChunk& chunk, int64_t blocks) {
    const int64_t dilation = axis_.dilation;
    std::array<LineTile, kMaxLineTiles> tiles;
    int64_t count = 0;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t end = std::min(block * block_ + dilation, chunk.outputs);
      for (int64_t at = block * block_; at < end; ++at) {
        const int64_t left = chunk.outputs - at;
        const int64_t outputs = left >= block_ ? kLineTile : CeilDiv(left, dilation);
        tiles[count++] = {(chunk.first + at) * outs_, uneven_[block] ? 0 : outputs};
      }
    }
    SpreadInput(chunk, blocks);
    const auto runs = RunOffsets();
    for (int64_t column = chunk.first_column; column < chunk.end_column; column += width_) {
      const int64_t columns = std::min(width_, chunk.end_column - column);
      SpreadPanel(column);
      for (int term = 0; term < kLineTerms; ++term) {
        const auto [begin, end] = segments_.With(term);
        Prefetch(chunk, column, tiles.data() + count * term / kLineTerms,
                 tiles.data() + count * (term + 1) / kLineTerms);
        if (begin == end) continue;
        // Whole vectors of columns need no buffer.
        cpu_.gemm.multiply(
            {{in_terms_ + term * in_stride_, ins_, 1, nullptr, &runs[begin], end - begin},
             filter_terms_ + term * filter_stride_ + begin * ins_ * width_,
             count,
             2 * columns > width_ ? width_ : width_ / 2,
             ins_,
             out_terms_ + term * out_stride_,
             width_});
      }
      conv_.simd.output(
          segments_.TermsAt(out_terms_, out_stride_), tiles.data(), count,
          {chunk.out + column, chunk.addend != nullptr ? chunk.addend + column : nullptr,
           epilogue_.bias + column, columns, dilation * outs_, epilogue_.activation});
    }
  }

  // A panel's outputs lie too far apart for the CPU to foresee them.
  void Prefetch(const LineChunk& chunk, int64_t column, const LineTile* tile,
                const LineTile* end) const {
    for (; tile != end; ++tile) {
      for (int64_t x = 0, at = tile->at + column; x < tile->outputs;
           ++x, at += axis_.dilation * outs_) {
        __builtin_prefetch(chunk.out + at, /*write=*/1, /*locality=*/2);
        if (chunk.addend != nullptr)
          __builtin_prefetch(chunk.addend + at, /*write=*/0, /*locality=*/2);
      }
    }
  }

  // From a pixel to those under later taps, and from a tile's terms to those of later segments.
  std::array<int64_t, kMaxLineTaps> RunOffsets() const {
    std::array<int64_t, kMaxLineTaps> runs;
    for (int64_t i = 0; i < kMaxLineTaps; ++i) runs[i] = i * axis_.dilation * ins_;
    return runs;
  }

  void ApplyCurve(const LineChunk& chunk, int64_t first, int64_t count) const {
    const UnaryRow curve = epilogue_.activation.curve;
    if (curve == nullptr) return;
    const int64_t columns = chunk.end_column - chunk.first_column;
    float* row = chunk.out + first * outs_ + chunk.first_column;
    if (columns == outs_) return curve(row, row, count * outs_);
    for (; count > 0; --count, row += outs_) curve(row, row, columns);
  }

  // The padded pixels take the place of the input's terms, which have been used.
  void ConvolveDirectly(const LineChunk& chunk, int64_t first, int64_t count) const {
    FillPadded(first, Reach(count), ins_, in_terms_, [&](int64_t at, int64_t pixels, float* out) {
      std::copy_n(chunk.in + at * ins_, pixels * ins_, out);
    });
    const auto runs = RunOffsets();
    const int64_t at = first * outs_ + chunk.first_column;
    PackedGemmHere(
        cpu_, {1, count, chunk.end_column - chunk.first_column, axis_.taps * ins_},
        {{in_terms_, ins_, 1, nullptr, runs.data(), axis_.taps},
         conv_.filters.At(chunk.first_column),
         chunk.out + at,
         outs_,
         {1, epilogue_.bias + chunk.first_column,
          chunk.addend != nullptr ? chunk.addend + at : nullptr, outs_, epilogue_.activation},
         conv_.filters.dtype});
  }

  const CpuContext& cpu_;
  const LineWinograd& conv_;
  WindowAxis axis_;
  Epilogue epilogue_;
  LineSegments segments_;
  int64_t width_, ins_, outs_, block_, most_pixels_;
  int64_t in_stride_, filter_stride_, out_stride_;
  float *in_terms_ = nullptr, *filter_terms_ = nullptr, *out_terms_ = nullptr;
  float *energies_ = nullptr, *wide_panel_ = nullptr;
  std::array<bool, kMaxLineTiles> uneven_ = {};  // By block.
};

}  // namespace

absl::StatusOr<std::optional<LineWinograd>> LineWinograd::Make(const CpuContext& cpu,
                                                               const FilterPanels& filters) {
  // With two taps left over, a tile would read a pixel that none of its windows does.
  if (filters.taps < 3 || filters.taps > kMaxLineTaps || filters.taps % kLineTile == 2 ||
      filters.ins < kMinWinogradChannels ||
      LineSegments(filters.taps).count * filters.ins > kMaxLineDepth) {
    return std::nullopt;
  }
  LineWinograd conv;
  SP_ASSIGN_OR_RETURN(conv.gains, FindChannelGains(cpu, filters));
  if (conv.gains == nullptr) return std::nullopt;
  conv.filters = filters;
  conv.zeros.resize(filters.ins);
  return conv;
}

absl::StatusOr<bool> LineWinograd::TryToConvolve(const CpuContext& cpu, const ImageWindow& window,
                                                 const float* in, const Epilogue& epilogue,
                                                 float* out, Scratch& scratch) const {
  const std::optional<ImageLines> lines = ImageLines::Of(window);
  if (!lines || lines->axis.stride != 1 || lines->axis.dilation > kMaxLineTiles) return false;
  const WindowAxis& axis = lines->axis;
  const int64_t ins = filters.ins, outs = filters.outs, block = kLineTile * axis.dilation;
  const int64_t blocks = CeilDiv(axis.out, block);
  const int64_t chunks = CeilDiv(blocks, kMaxLineTiles / axis.dilation);
  const int64_t most_tiles = CeilDiv(blocks, chunks) * axis.dilation;
  const double cost = static_cast<double>(chunks) * CostOfTiles(cpu, filters, most_tiles);
  if (cost > 0.85 * static_cast<double>(axis.out * axis.taps)) return false;

  const int64_t pieces = lines->count * chunks;
  const int64_t threads = std::min<int64_t>(
      cpu.pool.threads(),
      cpu.pool.TaskCount(cost * static_cast<double>(lines->count * ins * outs) / 8));
  // Where the chunks are too few to share out evenly, threads divide the channels of each.
  const int64_t width = cpu.gemm.panel_width, panels = CeilDiv(outs, width);
  const bool shares_evenly = pieces % threads == 0 || pieces >= 8 * threads;
  const int64_t parts = shares_evenly ? 1 : std::min(panels, threads / std::gcd(pieces, threads));
  const LineWorker model(cpu, *this, axis, epilogue, most_tiles);
  const int64_t workers = std::min(threads, pieces * parts);
  SP_ASSIGN_OR_RETURN(float* const rooms, TakeFloats(scratch, {workers, model.RoomSize()}));
  std::atomic<int64_t> next = 0;
  cpu.pool.RunTasks(workers, [&](int64_t own) {
    LineWorker worker = model;
    worker.Occupy(rooms + own * model.RoomSize());
    for (int64_t task = next++; task < pieces * parts; task = next++) {
      const int64_t part = task % parts, chunk = task / parts % chunks,
                    line = task / parts / chunks;
      const int64_t first = blocks * chunk / chunks * block, at = line * axis.out * outs;
      worker.Convolve({in + line * axis.in * ins, out + at,
                       epilogue.addend != nullptr ? epilogue.addend + at : nullptr, first,
                       std::min(axis.out, blocks * (chunk + 1) / chunks * block) - first,
                       panels * part / parts * width,
                       std::min(outs, panels * (part + 1) / parts * width)});
    }
  });
  return true;
}

}  // namespace shapeproof
