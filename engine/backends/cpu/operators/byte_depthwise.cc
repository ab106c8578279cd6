// A depthwise convolution of bytes goes down a patch of the image with one panel of channels. Each
// line under the window is made into pixels once, and kept while the window covers it.

#include <utility>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/operators/byte_product.h"
#include "engine/backends/cpu/operators/panel_writer.h"

namespace shapeproof {
namespace {

// In outputs. A patch's lines of pixels stay in the first-level cache, and its bytes in the second.
constexpr int64_t kBytePatchWidth = 8 * kPixelTile, kBytePatchHeight = 14;

// How a line of pixels is laid out. It is one run of the image's line, unless a run for each tap
// is shorter.
struct PixelLine {
  static PixelLine Of(const Window& window) {
    const int64_t count =
        CeilDiv(std::min(window.out[2], kBytePatchWidth), kPixelTile) * kPixelTile;
    const int64_t taps = window.kernel[2], stride = window.strides[2],
                  dilation = window.dilations[2];
    if (stride > taps || dilation > count) return {taps, count, stride, 1, count};
    return {1, (count - 1) * stride + (taps - 1) * dilation + 1, 1, stride, dilation};
  }

  int64_t size() const { return runs * run_size; }

  int64_t runs, run_size;
  int64_t source_step;  // In the image, between the pixels of a run.
  int64_t window_step, tap_step;
};

// The pixels of a run that lie inside the image.
struct PixelSpan {
  static PixelSpan Of(int64_t x, const PixelLine& line, int64_t width) {
    const auto first_at = [&](int64_t place) {
      return x >= place ? 0 : std::min((place - x - 1) / line.source_step + 1, line.run_size);
    };
    const int64_t begin = first_at(0), end = first_at(width);
    return {begin, end, begin < end ? x + begin * line.source_step : 0};
  }

  int64_t begin, end, source;
};

// One task's memory.
struct PixelRoom {
  float* filters;  // A pixel for each tap.
  float* lines;    // One for each line of the window.
  int64_t* held;   // Which line of the image each has.
  PixelSpan* spans;
  const float** taps;
};

struct BytePatch {
  int64_t image, z, top, bottom, left, right, panel;
};

struct ByteDepthwise {
  void MakeLine(const uint8_t* in, int64_t channels, const PixelSpan* spans, float* out) const {
    const int64_t width = simd.width;
    const int64_t stride = std::min(line.source_step, window.in[2]) * window.in_channels;
    for (const auto& [begin, end, source] : absl::MakeSpan(spans, line.runs)) {
      simd.make_pixels({in + source * window.in_channels, end - begin, stride, channels,
                        images.code.zero, images.code.flip},
                       out + begin * width);
      out += line.run_size * width;
    }
  }

  // `turn` says which of the room's lines is the window's first.
  void PointAtTaps(const BytePatch& patch, int64_t row, int64_t turn, const PixelRoom& room) const {
    const int64_t width = simd.width, first = patch.panel * width, height = window.kernel[1];
    const float** taps = room.taps;
    for (int64_t kz = 0; kz < window.kernel[0]; ++kz) {
      const int64_t z = window.Source<false>(0, patch.z, kz);
      for (int64_t ky = 0; ky < height; ++ky) {
        const int64_t y = window.Source<false>(1, row, ky);
        const int64_t slot = kz * height + (turn + ky < height ? turn + ky : turn + ky - height);
        float* pixels = z < 0 || y < 0 ? padding : room.lines + slot * line.size() * width;
        if (pixels != padding && std::exchange(room.held[slot], y) != y) {
          const int64_t point =
              ((patch.image * window.in[0] + z) * window.in[1] + y) * window.in[2];
          MakeLine(images.data + point * window.in_channels + first,
                   std::min(width, window.in_channels - first), room.spans, pixels);
        }
        for (int64_t kx = 0; kx < window.kernel[2]; ++kx)
          *taps++ = pixels + kx * line.tap_step * width;
      }
    }
  }

  // Leaves zeros where the lines of patches from column `left` on reach past the image.
  void Prepare(int64_t left, const PixelRoom& room) const {
    for (int64_t run = 0; run < line.runs; ++run)
      room.spans[run] = PixelSpan::Of(window.Reach(2, left, run), line, window.in[2]);
    float* pixels = room.lines;
    for (int64_t i = 0; i < window.kernel[0] * window.kernel[1]; ++i) {
      for (const PixelSpan& span : absl::MakeSpan(room.spans, line.runs)) {
        std::fill_n(pixels, span.begin * simd.width, 0.0F);
        std::fill(pixels + span.end * simd.width, pixels + line.run_size * simd.width, 0.0F);
        pixels += line.run_size * simd.width;
      }
    }
  }

  void MakeFilters(int64_t first, float* out) const {
    const int64_t width = simd.width, taps = filters.taps,
                  channels = std::min(width, filters.count - first);
    const uint8_t *weights = filters.data + first * taps, flip = filters.flip;
    if (channels < width) std::fill_n(out, taps * width, 0.0F);
    for (int64_t i = 0; i < channels; ++i) {
      const int zero = terms.zeros.OrZero(first + i) ^ flip;
      for (int64_t tap = 0; tap < taps; ++tap)
        out[tap * width + i] = static_cast<float>((*weights++ ^ flip) - zero);
    }
  }

  void Convolve(const BytePatch& patch, const PixelRoom& room, PanelWriter& writer) const {
    const int64_t width = simd.width, first = patch.panel * width, taps = Volume(window.kernel);
    const int64_t count = patch.right - patch.left, height = window.kernel[1];
    const int64_t shift =
        window.dilations[1] == 1 && window.strides[1] < height ? window.strides[1] : 0;
    const PixelWindows windows = {
        room.taps, room.filters,     taps,
        count,     line.window_step, window.kernel[2] % 3 == 0 && line.tap_step == 1};
    MakeFilters(first, room.filters);
    std::fill_n(room.held, window.kernel[0] * height, -1);
    for (int64_t row = patch.top, turn = 0, summed = 0; row < patch.bottom; ++row) {
      PointAtTaps(patch, row, turn, room);
      turn += turn + shift < height ? shift : shift - height;
      simd.multiply_pixels(windows, writer.sums() + summed * width);
      summed += count;
      // Whole lines follow one another in the output.
      if (count == window.out[2] && row + 1 < patch.bottom &&
          summed + count + kPixelTile <= PanelWriter::kMaxRows)
        continue;
      const int64_t point = (patch.z * window.out[1] + row) * window.out[2] + patch.right - summed;
      writer.Write({writer.sums(), nullptr, std::exchange(summed, 0), first,
                    std::min(width, window.in_channels - first), width, 0, 0},
                   terms, to.Start(patch.image, 0) + point * to.point);
    }
  }

  const SimdByteSums& simd;
  const Window& window;
  PixelLine line;
  CodedBytes images;
  const ByteMatrices& filters;
  float* padding;  // A line of zeros.
  const ColumnTerms& terms;
  const ImageSteps& to;
};

}  // namespace

absl::Status ConvolveByteChannels(const CpuCall& c, const Window& window, CodedBytes images,
                                  const ByteMatrices& filters, const ColumnTerms& terms,
                                  const SumsOutput& output, const ImageSteps& to) {
  if (ElementCount(c.Out(0).shape) == 0) return absl::OkStatus();
  const SimdByteSums& simd = SelectSimdByteSums();
  const PixelLine line = PixelLine::Of(window);
  SP_ASSIGN_OR_RETURN(float* padding, c.Take<float>({line.size(), simd.width}));
  std::fill_n(padding, line.size() * simd.width, 0.0F);
  const ByteDepthwise depthwise = {simd, window, line, images, filters, padding, terms, to};

  const int64_t height = window.out[1], strips = CeilDiv(window.out[2], kBytePatchWidth);
  const int64_t bands = CeilDiv(height, kBytePatchHeight),
                panels = CeilDiv(filters.count, simd.width);
  const int64_t patches = window.batch * window.out[0] * bands * strips * panels;
  const int64_t tasks =
      std::min(patches, c.cpu.pool.TaskCount(static_cast<double>(ElementCount(c.Out(0).shape)) *
                                             static_cast<double>(filters.taps) / 8));
  // A cache line apart, so that tasks share none.
  const int64_t lines = window.kernel[0] * window.kernel[1], gap = 8;
  SP_ASSIGN_OR_RETURN(float* weights, c.Take<float>({tasks, filters.taps, simd.width}));
  SP_ASSIGN_OR_RETURN(float* kept, c.Take<float>({tasks, lines, line.size(), simd.width}));
  SP_ASSIGN_OR_RETURN(auto* held, c.Take<int64_t>({tasks, lines + gap}));
  SP_ASSIGN_OR_RETURN(auto* spans, c.Take<PixelSpan>({tasks, line.runs + gap}));
  SP_ASSIGN_OR_RETURN(auto* taps, c.Take<const float*>({tasks, filters.taps + gap}));
  c.cpu.pool.RunTasks(tasks, [&](int64_t task) {
    const PixelRoom room = {weights + task * filters.taps * simd.width,
                            kept + task * lines * line.size() * simd.width,
                            held + task * (lines + gap), spans + task * (line.runs + gap),
                            taps + task * (filters.taps + gap)};
    PanelWriter writer(c, output, to.point, to.channel);
    for (int64_t i = patches * task / tasks, prepared = -1; i < patches * (task + 1) / tasks; ++i) {
      const auto [plane, band, strip] = PointAt(i / panels, {0, bands, strips});
      const int64_t left = strip * kBytePatchWidth;
      if (std::exchange(prepared, left) != left) depthwise.Prepare(left, room);
      depthwise.Convolve({plane / window.out[0], plane % window.out[0], height * band / bands,
                          height * (band + 1) / bands, left,
                          std::min(left + kBytePatchWidth, window.out[2]), i % panels},
                         room, writer);
    }
  });
  return absl::OkStatus();
}

}  // namespace shapeproof
