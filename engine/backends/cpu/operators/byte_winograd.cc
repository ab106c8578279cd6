// A 3 x 3 convolution of bytes by Winograd's method. A task transforms a block of squares, and then
// multiplies it by one panel after another. It transforms each slice of filters as it goes, since
// keeping them would take eight times their memory.

#include <array>
#include <utility>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/operators/byte_product.h"
#include "engine/backends/cpu/operators/panel_writer.h"

namespace shapeproof {
namespace {

// A block's transformed inputs stay in the second-level cache.
constexpr int64_t kSquareBlockBytes = 320 << 10, kLeastBlockSquares = 8, kMostBlockSquares = 32;
// As many as the writer holds, side by side.
constexpr int64_t kSquareRun = PanelWriter::kMaxRows / (kSquareSide * kSquareSide);

// The squares of all images, by image, row and column.
Point SquareGrid(const Window& window) {
  return {window.batch, CeilDiv(window.out[1], kSquareSide), CeilDiv(window.out[2], kSquareSide)};
}

// Of the weights as they are packed.
int PackedZero(const PackedBytes& filters, ByColumn<uint8_t> zeros, int64_t column) {
  return (zeros.OrZero(column) ^ filters.flip) - filters.centre;
}

// One task's work on a block of squares.
struct SquareBlock {
  SquareSlice Inputs(int64_t channel) const {
    const int64_t lines = CeilDiv(count, kSquareTile) * kSquareTile;
    return {inputs + channel / kSliceChannels * kSquarePoints * SquareSlice::Stride(lines), lines,
            std::min(kSliceChannels, window.in_channels - channel)};
  }

  void TransformInputs(CodedBytes images, const uint8_t* padding) const {
    std::array<const uint8_t*, kSquarePoints> under;
    for (int64_t i = 0; i < Inputs(0).lines; ++i) {
      const auto [image, row, column] = PointAt(first + i, SquareGrid(window));
      for (int64_t point = 0; point < kSquarePoints; ++point) {
        const int64_t y = window.Source<false>(1, row * kSquareSide, point / kSquareInputs);
        const int64_t x = window.Source<false>(2, column * kSquareSide, point % kSquareInputs);
        under[point] = i >= count || y < 0 || x < 0
                           ? padding
                           : images.data + ((image * window.in[1] + y) * window.in[2] + x) *
                                               window.in_channels;
      }
      for (int64_t channel = 0; channel < window.in_channels; channel += kSliceChannels)
        simd.transform_inputs(under.data(), channel, images.code.zero, images.code.flip,
                              Inputs(channel), i);
    }
  }

  void Multiply(int64_t panel) const {
    const int64_t width = packed.simd->width, channels = window.in_channels;
    std::array<int16_t, 2 * kMaxBytePanelWidth> zeros = {};
    for (int64_t i = 0; i < std::min(width, packed.columns - panel * width); ++i)
      zeros[2 * i] = zeros[2 * i + 1] =
          static_cast<int16_t>(PackedZero(packed, terms.zeros, panel * width + i));
    const int8_t* steps = packed.Panel(0, panel).data;
    for (int64_t channel = 0; channel < channels; channel += kSliceChannels) {
      const SquareSlice left = Inputs(channel), right = {filters, width, left.channels};
      simd.transform_filters(steps + channel * width, channels * width, zeros.data(), right);
      simd.multiply(left, right, channel > 0, sums);
    }
  }

  void Write(int64_t panel, const ImageSteps& to, PanelWriter& writer) const {
    const int64_t width = packed.simd->width, stride = kSquareRun * kSquareSide;
    const Point grid = SquareGrid(window);
    for (int64_t done = 0; done < count;) {
      const auto [image, row, column] = PointAt(first + done, grid);
      const int64_t run = std::min({kSquareRun, count - done, grid[2] - column});
      for (int64_t i = 0; i < run; ++i, ++done)
        simd.transform_sums(sums + done * kSquarePoints * width,
                            writer.sums() + i * kSquareSide * width, stride);
      const int64_t top = row * kSquareSide, left = column * kSquareSide;
      for (int64_t y = 0; y < std::min(kSquareSide, window.out[1] - top); ++y) {
        writer.Write({writer.sums() + y * stride * width, nullptr,
                      std::min(run * kSquareSide, window.out[2] - left), panel * width,
                      std::min(width, packed.columns - panel * width), width, 0, 0},
                     terms, to.Start(image, 0) + ((top + y) * window.out[2] + left) * to.point);
      }
    }
  }

  const SimdByteWinograd& simd;
  const Window& window;
  const PackedBytes& packed;
  const ColumnTerms& terms;
  int16_t *inputs, *filters;
  int32_t* sums;
  int64_t first = -1, count = 0;
};

}  // namespace

bool TakesByteWinograd(const Window& window, const PackedBytes& filters, ByColumn<uint8_t> zeros) {
  if (!filters.reach || filters.columns == 0 || window.in_channels == 0 ||
      window.kernel != Point{1, 3, 3} || window.strides != Point{1, 1, 1} ||
      window.dilations != Point{1, 1, 1} || window.in[0] != 1 || window.out[0] != 1) {
    return false;
  }
  // Products of 16 bits take twice as long as those of bytes, and transforming the filters as long
  // as two more squares.
  const int64_t squares = CeilDiv(Volume(SquareGrid(window)), kSquareTile) * kSquareTile;
  if ((squares + 2) * kSquarePoints * 2 > window.batch * Volume(window.out) * 9) return false;
  int64_t zero = 0;
  for (int64_t column = 0; column < (zeros.step == 0 ? 1 : filters.columns); ++column)
    zero = std::max<int64_t>(zero, std::abs(PackedZero(filters, zeros, column)));
  return 255 * (*filters.reach + zero * filters.depth) <= kMaxSquareSum;
}

absl::Status ConvolveByteWinograd(const CpuCall& c, const Window& window, CodedBytes images,
                                  const PackedBytes& filters, const ColumnTerms& terms,
                                  const SumsOutput& output, const ImageSteps& to) {
  const int64_t channels = window.in_channels, width = filters.simd->width,
                panels = filters.Panels();
  const int64_t squares = Volume(SquareGrid(window)), tiles = CeilDiv(squares, kSquareTile);
  const int64_t most = std::clamp(kSquareBlockBytes / (2 * kSquarePoints * channels),
                                  kLeastBlockSquares, kMostBlockSquares) /
                       kSquareTile * kSquareTile;
  const int64_t blocks = CeilDiv(squares, most), items = blocks * panels;
  const int64_t tasks = std::min({items, int64_t{c.cpu.pool.threads()},
                                  c.cpu.pool.TaskCount(static_cast<double>(squares * panels) *
                                                       static_cast<double>(filters.depth))});
  const int64_t input_size =
      CeilDiv(channels, kSliceChannels) * kSquarePoints * SquareSlice::Stride(most);
  const int64_t filter_size = kSquarePoints * SquareSlice::Stride(width),
                sum_size = most * kSquarePoints * width;
  SP_ASSIGN_OR_RETURN(int16_t * halves, c.Take<int16_t>({tasks, input_size + filter_size}));
  SP_ASSIGN_OR_RETURN(int32_t * sums, c.Take<int32_t>({tasks, sum_size}));
  SP_ASSIGN_OR_RETURN(uint8_t * padding, c.Take<uint8_t>({channels}));
  std::fill_n(padding, channels, images.code.zero ^ images.code.flip);
  c.cpu.pool.RunTasks(tasks, [&](int64_t task) {
    int16_t* own = halves + task * (input_size + filter_size);
    SquareBlock block = {*filters.simd->winograd, window, filters, terms, own, own + input_size,
                         sums + task * sum_size};
    PanelWriter writer(c, output, to.point, to.channel);
    const auto start = [&](int64_t index) {
      return std::min(tiles * index / blocks * kSquareTile, squares);
    };
    for (int64_t i = items * task / tasks; i < items * (task + 1) / tasks; ++i) {
      if (const int64_t first = start(i / panels); std::exchange(block.first, first) != first) {
        block.count = start(i / panels + 1) - first;
        block.TransformInputs(images, padding);
      }
      block.Multiply(i % panels);
      block.Write(i % panels, to, writer);
    }
  });
  return absl::OkStatus();
}

}  // namespace shapeproof
