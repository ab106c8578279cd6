// Operators that read an image at places which another tensor gives.

#include <array>

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/portable/window.h"

namespace shapeproof {
namespace {

enum class Filter : uint8_t { kNearest, kLinear, kCubic };
enum class Outside : uint8_t { kZeros, kBorder, kReflection };

// The elements of a plane that make up one sample. Cubic filters take two axes at most.
class Sample {
 public:
  // Takes in the next axis. `place_of` brings a place into the axis, or gives -1.
  template <typename PlaceOf>
  void AddAxis(Filter filter, double at, int64_t size, const PlaceOf& place_of) {
    const double below = std::floor(at);
    const int taps = filter == Filter::kNearest ? 1 : filter == Filter::kLinear ? 2 : 4;
    const int64_t first =
        filter == Filter::kNearest ? WholePart(std::rint(at)) : WholePart(below) + 1 - taps / 2;
    const Sample before = *this;
    count_ = 0;
    for (int tap = 0; tap < taps; ++tap) {
      const int64_t place = place_of(first + tap);
      const double d = std::fabs(below + 1 - 0.5 * taps + tap - at);
      const double weight = filter == Filter::kNearest  ? 1
                            : filter == Filter::kLinear ? 1 - d
                            : d <= 1                    ? (1.25 * d - 2.25) * d * d + 1
                                                        : -0.75 * (((d - 5) * d + 8) * d - 4);
      for (int i = 0; i < before.count_ && place >= 0; ++i) {
        terms_[count_++] = {before.terms_[i].first * size + place,
                            before.terms_[i].second * weight};
      }
    }
  }

  double Of(const Reals& image, int64_t start) const {
    double sum = 0;
    for (int i = 0; i < count_; ++i) sum += terms_[i].second * image[start + terms_[i].first];
    return sum;
  }

 private:
  std::array<std::pair<int64_t, double>, 16> terms_ = {{{0, 1}}};
  int count_ = 1;
};

double Reflected(double at, double low, double high) {
  if (high == low) return low;
  const double span = high - low, distance = std::fmod(std::fabs(at - low), 2 * span);
  return low + (distance > span ? 2 * span - distance : distance);
}

absl::Status GridSample(const CpuCall& c) {
  const Shape &in = c.In(0).shape, &out = c.Out(0).shape;
  const Reals x(c.In(0)), grid(c.In(1)), y(c.Out(0));
  const std::string_view mode = c.Text("mode"), padding = c.Text("padding_mode");
  const Filter filter = mode == "nearest"         ? Filter::kNearest
                        : mode.ends_with("cubic") ? Filter::kCubic
                                                  : Filter::kLinear;
  const Outside outside = padding == "zeros"    ? Outside::kZeros
                          : padding == "border" ? Outside::kBorder
                                                : Outside::kReflection;
  const double margin = c.Flag("align_corners") ? 0 : 0.5;
  const int64_t axes = std::ssize(in) - 2;
  const int64_t plane = DimProduct(in, 2, in.size()), points = DimProduct(out, 2, out.size());
  c.ForEach(in[0] * points, 32 + 8 * in[1], [&](int64_t item) {
    Sample sample;
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t size = in[2 + axis];
      const double low = -margin, high = static_cast<double>(size - 1) + margin;
      double at = low + (grid[(item + 1) * axes - 1 - axis] + 1) / 2 * (high - low);
      if (filter == Filter::kNearest) at = std::rint(static_cast<float>(at));
      sample.AddAxis(filter, at, size, [&](int64_t place) -> int64_t {
        if (place >= 0 && place < size) return place;
        if (outside == Outside::kZeros) return -1;
        if (outside == Outside::kReflection) {
          place = WholePart(Reflected(static_cast<double>(place), low, high));
        }
        return std::clamp<int64_t>(place, 0, size - 1);
      });
    }
    const int64_t first = item / points * in[1], point = item % points;
    for (int64_t channel = first; channel < first + in[1]; ++channel) {
      y.Set(channel * points + point, sample.Of(x, channel * plane));
    }
  });
  return absl::OkStatus();
}

absl::Status AffineGrid(const CpuCall& c) {
  const Shape& shape = c.Out(0).shape;
  const Reals theta(c.In(0)), grid(c.Out(0));
  const bool corners = c.Flag("align_corners");
  const int64_t axes = shape.back();
  c.ForEach(ElementCount(shape) / axes, 32, [&](int64_t item) {
    std::array<double, 4> point = {1, 1, 1, 1};
    int64_t image = item;
    for (int64_t axis = 0; axis < axes; image /= shape[axes - axis++]) {
      const auto size = static_cast<double>(shape[axes - axis]);
      const auto place = static_cast<double>(image % shape[axes - axis]);
      point[axis] = (corners ? 2 * place / std::max(size - 1, 1.0) : (2 * place + 1) / size) - 1;
    }
    for (int64_t row = 0; row < axes; ++row) {
      double sum = 0;
      for (int64_t i = 0; i <= axes; ++i)
        sum += theta[(image * axes + row) * (axes + 1) + i] * point[i];
      grid.Set(item * axes + row, sum);
    }
  });
  return absl::OkStatus();
}

absl::Status DeformConv(const CpuCall& c) {
  SP_ASSIGN_OR_RETURN(const Window window, WindowOf(c.call));
  const Reals x(c.In(0)), weights(c.In(1)), offsets(c.In(2)), bias(c.In(3)), mask(c.In(4));
  const int64_t axes = std::ssize(c.In(0).shape) - 2, offset_groups = c.Int("offset_group");
  const int64_t taps = Volume(window.kernel), points = Volume(window.out);
  const int64_t channels = window.in_channels, depth = channels / window.groups * taps;
  const auto convolve = [&](int64_t item, double* samples) {
    const int64_t image = item / points, point = item % points;
    const Point place = PointAt(point, window.out);
    for (int64_t i = 0; i < offset_groups * taps && channels > 0; ++i) {
      const int64_t row = image * offset_groups * taps + i, tap = i % taps;
      Sample sample;
      for (int64_t d = 0; d < axes; ++d) {
        const int axis = static_cast<int>(kSpatialAxes - axes + d);
        const int64_t size = window.in[axis];
        const int64_t reach = window.Reach(axis, place[axis], PointAt(tap, window.kernel)[axis]);
        sample.AddAxis(Filter::kLinear,
                       static_cast<double>(reach) + offsets[(row * axes + d) * points + point],
                       size, [&](int64_t at) { return at >= 0 && at < size ? at : -1; });
      }
      const int64_t each = channels / offset_groups, first = i / taps * each;
      for (int64_t channel = first; channel < first + each; ++channel) {
        samples[channel * taps + tap] =
            mask.Or(row * points + point, 1) *
            sample.Of(x, (image * channels + channel) * Volume(window.in));
      }
    }
    for (int64_t channel = 0; channel < window.out_channels; ++channel) {
      const double* terms = samples + channel / (window.out_channels / window.groups) * depth;
      double sum = bias.Or(channel, 0);
      for (int64_t k = 0; k < depth; ++k) sum += terms[k] * weights[channel * depth + k];
      Reals(c.Out(0)).Set((image * window.out_channels + channel) * points + point, sum);
    }
  };
  return c.ForEachWith<double>(channels * taps, window.batch * points, depth * window.out_channels,
                               convolve);
}

}  // namespace

CpuKernels SamplingKernels() {
  return {{"GridSample", GridSample}, {"AffineGrid", AffineGrid}, {"DeformConv", DeformConv}};
}

}  // namespace shapeproof
