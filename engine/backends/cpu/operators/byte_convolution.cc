// A convolution of bytes is a product with a row for each output position, which holds the channels
// under each tap in turn. Only a block of those rows exists at a time.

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

  void Read(const uint8_t* image, int64_t first, int64_t count, uint8_t* out,
            int64_t stride) const {
    if (window.in == window.out && Volume(window.kernel) == 1 && window.pads == Point{} &&
        window.strides == Point{1, 1, 1}) {
      for (int64_t row = 0; row < count; ++row)
        std::copy_n(image + (first + row) * window.in_channels, channels, out + row * stride);
      return;
    }
    Point place = PointAt(first, window.out);
    for (int64_t row = 0; row < count && channels > 0; ++row) {
      ReadWindow(image, place, out + row * stride);
      for (int axis = kSpatialAxes - 1; axis >= 0 && ++place[axis] == window.out[axis]; --axis)
        place[axis] = 0;
    }
  }

  Window window;
  int64_t channels;
  uint8_t padding;
};

// Writes where the channels under each tap lie, for `count` windows from `first` on.
void PointAtTaps(const Window& window, const uint8_t* image, const uint8_t* padding, int64_t first,
                 int64_t count, const uint8_t** out, int64_t stride) {
  const int64_t channels = window.in_channels, width = window.in[2], step = window.strides[2];
  while (count > 0) {
    const Point place = PointAt(first, window.out);
    const int64_t run = std::min(count, window.out[2] - place[2]);
    const uint8_t** taps = out;
    for (int64_t kz = 0; kz < window.kernel[0]; ++kz) {
      for (int64_t ky = 0; ky < window.kernel[1]; ++ky) {
        const int64_t z = window.Source<false>(0, place[0], kz),
                      y = window.Source<false>(1, place[1], ky);
        const uint64_t inside = z >= 0 && y >= 0 ? width : 0;
        const uint8_t* line =
            inside > 0 ? image + (z * window.in[1] + y) * width * channels : image;
        for (int64_t kx = 0; kx < window.kernel[2]; ++kx, ++taps) {
          uint64_t x = window.Reach(2, place[2], kx);
          for (int64_t i = 0; i < run; ++i, x += step)
            taps[i * stride] = x < inside ? line + x * channels : padding;
        }
      }
    }
    first += run, count -= run, out += run * stride;
  }
}

absl::StatusOr<ByteMultiplier> MultiplierOfFilters(const CpuCall& c, const Window& window,
                                                   const ByteMatrices& filters,
                                                   ByColumn<uint8_t> zeros) {
  const int64_t points = Volume(window.out);
  if (IsDepthwise(filters))
    return ByteMultiplier::OfDepthwise(c, filters, zeros, window.batch, points);
  SP_ASSIGN_OR_RETURN(const PackedBytes packed, PackedWeights(c, filters));
  return ByteMultiplier::Of(c, packed, window.batch * window.groups, points);
}

}  // namespace

absl::Status ConvolveBytes(const CpuCall& c, ByteScale code, const DeviceTensor& weights,
                           const ColumnTerms& terms, const SumsOutput& output) {
  const bool channels_last = c.Flag("channels_last");
  SP_ASSIGN_OR_RETURN(const Window window, WindowOf(c.call, channels_last));
  SP_ASSIGN_OR_RETURN(const uint8_t* images, BytesWithChannelsLast(c, window));
  const ByteMatrices filters = ByteMatrices::OfFilters(weights, window.groups);
  SP_ASSIGN_OR_RETURN(const ByteMultiplier multiplier,
                      MultiplierOfFilters(c, window, filters, terms.zeros));
  const bool depthwise = IsDepthwise(filters);
  const int64_t groups = depthwise ? 1 : window.groups;
  const ByteWindowReader reader = {window, window.in_channels / groups,
                                   static_cast<uint8_t>(code.zero ^ code.flip)};
  SP_ASSIGN_OR_RETURN(uint8_t * padding, c.Take<uint8_t>({depthwise ? reader.channels : 0}));
  if (depthwise) std::fill_n(padding, reader.channels, reader.padding);
  const ImageSteps from = ImageSteps::Of(window.in_channels, window.in, true);
  const ImageSteps to = ImageSteps::Of(window.out_channels, window.out, channels_last);
  const auto gather = [&](int64_t part, int64_t first, int64_t count, uint8_t* out,
                          int64_t stride) {
    const uint8_t* image = images + from.Start(part / groups, part % groups * reader.channels);
    if (!depthwise) return reader.Read(image, first, count, out, stride);
    PointAtTaps(window, image, padding, first, count, reinterpret_cast<const uint8_t**>(out),
                stride / int64_t{sizeof(image)});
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
