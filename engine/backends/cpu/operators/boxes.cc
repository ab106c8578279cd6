// Operators on boxes in images.

#include <array>
#include <numeric>

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/portable/box.h"

namespace shapeproof {
namespace {

// The boxes that are kept for each image and class.
struct Survivors {
  int64_t groups, most;
  int64_t* counts;
  int64_t* boxes;  // Room for `most` in each group.
};

absl::StatusOr<Survivors> Suppress(const CpuCall& c) {
  const Shape& shape = c.In(1).shape;
  const int64_t size = shape[2];
  const int64_t most = IsGiven(c.In(2)) ? std::clamp<int64_t>(IntegerOf(c.In(2), 0), 0, size) : 0;
  const int64_t groups = most > 0 ? shape[0] * shape[1] : 0;
  SP_ASSIGN_OR_RETURN(int64_t * counts, c.Take<int64_t>({groups}));
  SP_ASSIGN_OR_RETURN(int64_t * kept, c.Take<int64_t>({groups, most}));
  if (c.call.measured) return Survivors{groups, most, counts, kept};
  const auto overlap = static_cast<float>(Reals(c.In(3)).Or(0, 0));
  const bool centered = c.Flag("center_point_box");
  const Reals threshold(c.In(4));
  // The best entry is the greatest: the score, then the box's position negated.
  using Entry = std::pair<float, int64_t>;
  SP_RETURN_IF_ERROR(c.ForEachWith<Entry>(size, groups, 16 * size, [&](int64_t group, Entry* heap) {
    const float* scores = Elements<float>(c.In(1)) + group * size;
    const float* boxes = Elements<float>(c.In(0)) + group / shape[1] * size * 4;
    Entry* end = heap;
    for (int64_t i = 0; i < size; ++i) {
      if (threshold && !(scores[i] > threshold[0])) continue;
      *end++ = {std::isnan(scores[i]) ? -INFINITY : scores[i], -i};
    }
    std::make_heap(heap, end);
    int64_t *chosen = kept + group * most, count = 0;
    for (; end != heap && count < most; std::pop_heap(heap, end--)) {
      const Box box = Box::Of(boxes - 4 * heap->second, centered);
      const auto hides = [&](int64_t i) {
        return box.Overlaps(Box::Of(boxes + 4 * i, centered), overlap);
      };
      if (std::none_of(chosen, chosen + count, hides)) chosen[count++] = -heap->second;
    }
    counts[group] = count;
  }));
  return Survivors{groups, most, counts, kept};
}

absl::StatusOr<int64_t> MeasureSurvivors(const CpuCall& c) {
  SP_ASSIGN_OR_RETURN(const Survivors survivors, Suppress(c));
  return std::reduce(survivors.counts, survivors.counts + survivors.groups);
}

absl::Status NonMaxSuppression(const CpuCall& c) {
  SP_ASSIGN_OR_RETURN(const Survivors survivors, Suppress(c));
  const int64_t classes = c.In(1).shape[1];
  auto* out = Elements<int64_t>(c.Out(0));
  for (int64_t group = 0; group < survivors.groups; ++group) {
    for (int64_t i = 0; i < survivors.counts[group]; ++i) {
      *out++ = group / classes;
      *out++ = group % classes;
      *out++ = survivors.boxes[group * survivors.most + i];
    }
  }
  return absl::OkStatus();
}

// The two neighbours of a sample along one axis.
struct Neighbours {
  std::array<int64_t, 2> places;
  std::array<double, 2> weights;
};

// One axis of one bin of a region. Only the samples from `begin` up to `end` can touch the image.
struct BinAxis {
  double start, step;
  int64_t samples, size, begin, end;

  BinAxis(double low, double length, int64_t bin, int64_t bins, int64_t ratio, int64_t image_size)
      : start(low + length * static_cast<double>(bin) / static_cast<double>(bins)),
        samples(ratio > 0 ? ratio : WholePart(std::ceil(length / static_cast<double>(bins)))),
        size(image_size) {
    samples = std::max<int64_t>(samples, 0);
    step = length / static_cast<double>(bins) / static_cast<double>(samples);
    const double first = (-1 - start) / step, last = (static_cast<double>(size) - start) / step;
    begin = step == 0 ? 0 : std::max<int64_t>(WholePart(std::min(first, last)) - 1, 0);
    end = step == 0 ? samples : std::min(WholePart(std::max(first, last)) + 2, samples);
    if (size == 0 || !std::isfinite(start + step)) end = begin;
  }

  Neighbours At(int64_t sample) const {
    const double place = start + (static_cast<double>(sample) + 0.5) * step;
    if (!(place >= -1 && place <= static_cast<double>(size))) return {};
    const double inside = std::clamp(place, 0.0, static_cast<double>(size - 1));
    const int64_t below = WholePart(inside);
    const double above = inside - static_cast<double>(below);
    return {{below, std::min(below + 1, size - 1)}, {1 - above, above}};
  }
};

absl::Status RoiAlign(const CpuCall& c) {
  const Shape &in = c.In(0).shape, &out = c.Out(0).shape;
  const Reals x(c.In(0)), regions(c.In(1)), y(c.Out(0));
  const bool centered = c.opset >= 16 && c.Text("coordinate_transformation_mode") == "half_pixel";
  const bool takes_max = c.Text("mode") == "max";
  const double scale = c.Float("spatial_scale");
  const int64_t ratio = c.Int("sampling_ratio"), bins = out[2] * out[3];
  return c.ForEachWith<double>(
      out[1], out[0] * bins, 32 * out[1], [&](int64_t item, double* totals) {
        const int64_t region = item / bins, bin = item % bins;
        const auto axis = [&](int64_t coordinate, int64_t place, size_t d) {
          const double low = regions[4 * region + coordinate] * scale;
          const double length = regions[4 * region + coordinate + 2] * scale - low;
          return BinAxis(centered ? low - 0.5 : low, centered ? length : std::max(length, 1.0),
                         place, out[d], ratio, in[d]);
        };
        const BinAxis rows = axis(1, bin / out[3], 2), columns = axis(0, bin % out[3], 3);
        const int64_t plane = in[2] * in[3], image = IntegerOf(c.In(2), region) * in[1] * plane;
        // Samples outside the image count as 0.
        const bool all_inside = rows.end - rows.begin == rows.samples && rows.samples > 0 &&
                                columns.end - columns.begin == columns.samples &&
                                columns.samples > 0;
        std::fill_n(totals, out[1], takes_max && all_inside ? -HUGE_VAL : 0);
        for (int64_t i = rows.begin; i < rows.end; ++i) {
          for (int64_t j = columns.begin; j < columns.end; ++j) {
            const Neighbours row = rows.At(i), column = columns.At(j);
            for (int corner = 0; corner < 4; ++corner) {
              const int64_t place =
                  image + row.places[corner / 2] * in[3] + column.places[corner % 2];
              const double weight = row.weights[corner / 2] * column.weights[corner % 2];
              for (int64_t channel = 0; channel < out[1]; ++channel) {
                const double term = weight * x[place + channel * plane];
                totals[channel] =
                    takes_max ? std::max(totals[channel], term) : totals[channel] + term;
              }
            }
          }
        }
        const double samples =
            static_cast<double>(rows.samples) * static_cast<double>(columns.samples);
        for (int64_t channel = 0; channel < out[1]; ++channel) {
          y.Set((region * out[1] + channel) * bins + bin,
                totals[channel] / (takes_max ? 1 : std::max(samples, 1.0)));
        }
      });
}

absl::Status MaxRoiPool(const CpuCall& c) {
  const Shape &in = c.In(0).shape, &out = c.Out(0).shape;
  const Reals x(c.In(0)), regions(c.In(1)), y(c.Out(0));
  const float scale = c.Float("spatial_scale");
  c.ForEach(ElementCount(out), 64, [&](int64_t item) {
    const int64_t plane = item / out[3] / out[2], region = plane / out[1];
    // In floats, as ONNX Runtime has it, since rounding decides which pixels a bin holds.
    const auto span = [&](int64_t coordinate, int64_t bin, size_t d) {
      const auto corner = [&](int64_t i) {
        return WholePart(std::round(static_cast<float>(regions[5 * region + i]) * scale));
      };
      const int64_t low = corner(coordinate);
      const auto length =
          static_cast<float>(std::max<int64_t>(corner(coordinate + 2) - low + 1, 1));
      const float step = length / static_cast<float>(out[d]);
      const auto edge = [&](float at) {
        return std::clamp<int64_t>(low + WholePart(at), 0, in[d]);
      };
      return std::pair(edge(std::floor(static_cast<float>(bin) * step)),
                       edge(std::ceil(static_cast<float>(bin + 1) * step)));
    };
    const auto [top, bottom] = span(2, item / out[3] % out[2], 2);
    const auto [left, right] = span(1, item % out[3], 3);
    const int64_t start = (WholePart(regions[5 * region]) * in[1] + plane % out[1]) * in[2];
    double best = top < bottom && left < right ? -HUGE_VAL : 0;
    for (int64_t row = top; row < bottom; ++row) {
      for (int64_t i = left; i < right; ++i) best = std::max(best, x[(start + row) * in[3] + i]);
    }
    y.Set(item, best);
  });
  return absl::OkStatus();
}

}  // namespace

CpuKernels BoxKernels() {
  return {{"NonMaxSuppression", NonMaxSuppression, TakesReals, MeasureSurvivors},
          {"RoiAlign", RoiAlign},
          {"MaxRoiPool", MaxRoiPool}};
}

}  // namespace shapeproof
