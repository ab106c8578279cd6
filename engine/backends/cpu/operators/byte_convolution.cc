// A convolution of bytes is a product with a row for each output position, which holds the channels
// under each tap in turn. Only a block of those rows exists at a time.

#include <cstring>

#include "engine/backends/cpu/operators/byte_product.h"

namespace shapeproof {
namespace {

absl::StatusOr<const uint8_t*> BytesWithChannelsLast(const CpuCall& c, const Window& window) {
  const uint8_t* image = Elements<uint8_t>(c.In(0));
  const int64_t channels = window.in_channels, points = Volume(window.in);
  if (c.Flag("channels_last") || channels <= 1 || points <= 1) return image;
  SP_ASSIGN_OR_RETURN(uint8_t * turned, c.Take<uint8_t>({window.batch, points, channels}));
  constexpr int64_t kBand = 128;
  const int64_t bands = CeilDiv(points, kBand);
  const auto transpose = SelectSimdByteSums().transpose;
  c.ForEach(window.batch * bands, kBand * channels / 2, [&](int64_t item) {
    const int64_t start = item / bands * points * channels, first = item % bands * kBand;
    transpose(image + start + first, points, channels, std::min(kBand, points - first),
              turned + start + first * channels, channels);
  });
  return turned;
}

// Reads some of the channels of an image that has them last.
struct ByteWindowReader {
  // The taps along the last axis, of the window at `place`.
  uint8_t* ReadLine(const uint8_t* line, int64_t place, uint8_t* out) const {
    const int64_t taps = window.kernel[2], first = window.Reach(2, place, 0);
    if (channels == window.in_channels && window.dilations[2] == 1 && first >= 0 &&
        first + taps <= window.in[2]) {
      return std::copy_n(line + first * channels, taps * channels, out);
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t x = window.Source<false>(2, place, tap);
      out = x >= 0 ? std::copy_n(line + x * window.in_channels, channels, out)
                   : std::fill_n(out, channels, padding);
    }
    return out;
  }

  void ReadWindow(const uint8_t* image, const Point& place, uint8_t* out) const {
    for (int64_t kz = 0; kz < window.kernel[0]; ++kz) {
      const int64_t z = window.Source<false>(0, place[0], kz);
      for (int64_t ky = 0; ky < window.kernel[1]; ++ky) {
        const int64_t y = window.Source<false>(1, place[1], ky);
        if (z < 0 || y < 0) {
          out = std::fill_n(out, window.kernel[2] * channels, padding);
        } else {
          const int64_t line = (z * window.in[1] + y) * window.in[2];
          out = ReadLine(image + line * window.in_channels, place[2], out);
        }
      }
    }
  }

  // Reads the windows from `place` on, along the last axis, for as long as they lie inside the
  // image, and returns how many that were. Short lines are copied in pieces that overrun them.
  int64_t ReadInnerWindows(const uint8_t* image, const Point& place, int64_t most,
                           uint8_t* out) const {
    constexpr int64_t kPiece = 16;
    const int64_t size = window.kernel[2] * channels, width = window.in[2] * channels;
    if (channels != window.in_channels || window.dilations[2] != 1 || size > kChunkDepth) return 0;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      if (window.Reach(axis, place[axis], 0) < 0 ||
          window.Reach(axis, place[axis], window.kernel[axis] - 1) >= window.in[axis])
        return 0;
    }
    const int64_t x = window.Reach(2, place[2], 0),
                  spare = width - x * channels - CeilDiv(size, kPiece) * kPiece;
    if (spare < 0) return 0;
    const int64_t count = std::min(most, spare / channels / window.strides[2] + 1);
    const int64_t line_step = std::min(window.dilations[1], window.in[1]) * width;
    const int64_t plane_step = std::min(window.dilations[0], window.in[0]) * window.in[1] * width;
    const int64_t step = std::min(window.strides[2], window.in[2]) * channels;
    const auto [planes, lines, taps] = window.kernel;
    image += (window.Reach(0, place[0], 0) * window.in[1] + window.Reach(1, place[1], 0)) * width +
             x * channels;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t kz = 0; kz < planes; ++kz) {
        for (int64_t ky = 0; ky < lines; ++ky, out += size) {
          const uint8_t* line = image + i * step + kz * plane_step + ky * line_step;
          for (int64_t k = 0; k < size; k += kPiece) std::memcpy(out + k, line + k, kPiece);
        }
      }
    }
    return count;
  }

  void Read(const uint8_t* image, int64_t first, int64_t count, uint8_t* out) const {
    const int64_t depth = Volume(window.kernel) * channels;
    if (depth == window.in_channels && channels == depth && window.in == window.out &&
        window.pads == Point{} && window.strides == Point{1, 1, 1}) {
      std::copy_n(image + first * depth, count * depth, out);
      return;
    }
    Point place = PointAt(first, window.out);
    while (count > 0 && depth > 0) {
      int64_t read = ReadInnerWindows(image, place, std::min(count, window.out[2] - place[2]), out);
      if (read == 0) ReadWindow(image, place, out), read = 1;
      count -= read, out += read * depth, place[2] += read - 1;
      for (int axis = kSpatialAxes - 1; axis >= 0 && ++place[axis] == window.out[axis]; --axis)
        place[axis] = 0;
    }
  }

  Window window;
  int64_t channels;
  uint8_t padding;
};

}  // namespace

absl::Status ConvolveBytes(const CpuCall& c, ByteScale code, const DeviceTensor& weights,
                           const ColumnTerms& terms, const SumsOutput& output) {
  const bool channels_last = c.Flag("channels_last");
  SP_ASSIGN_OR_RETURN(const Window window, WindowOf(c.call, channels_last));
  SP_ASSIGN_OR_RETURN(const uint8_t* images, BytesWithChannelsLast(c, window));
  const ByteMatrices filters = ByteMatrices::OfFilters(weights, window.groups);
  const ImageSteps from = ImageSteps::Of(window.in_channels, window.in, true);
  const ImageSteps to = ImageSteps::Of(window.out_channels, window.out, channels_last);
  if (IsDepthwise(filters))
    return ConvolveByteChannels(c, window, {images, code}, filters, terms, output, to);
  const int64_t groups = window.groups;
  SP_ASSIGN_OR_RETURN(const PackedBytes packed, PackedWeights(c, filters));
  if (TakesByteWinograd(window, packed, terms.zeros))
    return ConvolveByteWinograd(c, window, {images, code}, packed, terms, output, to);
  SP_ASSIGN_OR_RETURN(const ByteMultiplier multiplier,
                      ByteMultiplier::Of(c, packed, window.batch * groups, Volume(window.out)));
  const ByteWindowReader reader = {window, window.in_channels / groups,
                                   static_cast<uint8_t>(code.zero ^ code.flip)};
  const auto gather = [&](int64_t part, int64_t first, int64_t count, uint8_t* out) {
    reader.Read(images + from.Start(part / groups, part % groups * reader.channels), first, count,
                out);
  };
  const auto locate = [&](int64_t part) {
    const int64_t channel = part % groups * filters.columns;
    return ProductPart{
        part % groups,
        to.Start(part / groups, channel),
        {terms.zeros.From(channel), terms.offsets.From(channel), terms.scales.From(channel),
         terms.bias.From(channel), terms.scale, terms.divisor}};
  };
  multiplier.Run(c, {gather, locate, code, output, to.point, to.channel});
  return absl::OkStatus();
}

}  // namespace shapeproof
