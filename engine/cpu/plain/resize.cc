// Resize and Upsample. Interpolation is separable, so it is done one axis at a time.

#include <cstring>

#include "engine/cpu/plain/plain.h"
#include "engine/device/element.h"
#include "engine/device/placement.h"

namespace shapeproof {
namespace {

struct ResizedAxis {
  int64_t in, out;
  double scale = 1;
  double crop_begin = 0, crop_end = 1;

  bool IsKept() const { return in == out && scale == 1 && crop_begin == 0 && crop_end == 1; }
};

using ResizedAxes = absl::InlinedVector<ResizedAxis, 8>;

std::string_view TransformOf(const PlainCall& c) {
  return c.Text("coordinate_transformation_mode", c.opset >= 11 ? "half_pixel" : "asymmetric");
}

ResizedAxes AxesOf(const PlainCall& c) {
  ResizedAxes all;
  for (size_t d = 0; d < c.In(0).shape.size(); ++d) {
    all.push_back({c.In(0).shape[d], c.Out(0).shape[d]});
  }
  const std::vector<int64_t>& axes = c.Params("axes");
  const DeviceTensor& scales = c.In(c.opset >= 11 ? 2 : 1);
  const absl::Span<const float> listed = c.List<float>("scales");
  const std::string_view policy = c.Text("keep_aspect_ratio_policy", "stretch");
  double shared = policy == "not_larger" ? HUGE_VAL : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = all[axes[i]];
    if (!listed.empty()) {
      axis.scale = listed[i];
    } else if (IsGiven(scales) && ElementCount(scales.shape) > 0) {
      axis.scale = Elements<float>(scales)[i];
    } else {
      axis.scale = Reals(c.In(3))[i] / static_cast<double>(axis.in);
    }
    shared = policy == "not_larger" ? std::min(shared, axis.scale) : std::max(shared, axis.scale);
    if (TransformOf(c) != "tf_crop_and_resize") continue;
    axis.crop_begin = Reals(c.In(1))[i];
    axis.crop_end = Reals(c.In(1))[i + axes.size()];
  }
  for (size_t i = 0; i < axes.size() && policy != "stretch"; ++i) all[axes[i]].scale = shared;
  return all;
}

// Where an output place lies in the input, or NaN if a crop puts it outside.
template <typename Real>
Real Coordinate(std::string_view transform, const ResizedAxis& axis, int64_t place) {
  const auto x = static_cast<Real>(place), scale = static_cast<Real>(axis.scale);
  const auto in = static_cast<Real>(axis.in), out = static_cast<Real>(axis.out);
  const Real half = 0.5;
  if (transform == "asymmetric") return x / scale;
  if (transform == "tf_half_pixel_for_nn") return (x + half) / scale;
  if (transform == "align_corners") return axis.out == 1 ? 0 : x * (in - 1) / (out - 1);
  if (transform == "tf_crop_and_resize") {
    const auto begin = static_cast<Real>(axis.crop_begin), end = static_cast<Real>(axis.crop_end);
    const Real at = axis.out == 1 ? half * (begin + end) * (in - 1)
                                  : begin * (in - 1) + x * (end - begin) * (in - 1) / (out - 1);
    return at >= 0 && at <= in - 1 ? at : NAN;
  }
  if (transform == "pytorch_half_pixel" && axis.out == 1) return 0;
  const Real shift = transform == "half_pixel_symmetric" ? in / 2 * (1 - out / (scale * in)) : 0;
  return shift + (x + half) / scale - half;
}

// The input place for each output place, or -1 for one outside. Ties fall as they do in floats,
// which is what ONNX Runtime and PyTorch use.
void FindNearest(const PlainCall& c, const ResizedAxis& axis, int64_t* places) {
  const std::string_view transform = TransformOf(c), early = axis.scale < 1 ? "ceil" : "floor";
  const std::string_view mode =
      c.Text("nearest_mode", c.opset >= 11 ? "round_prefer_floor" : early);
  for (int64_t i = 0; i < axis.out; ++i) {
    const double at = Coordinate<float>(transform, axis, i);
    const double nearest = mode == "floor"               ? std::floor(at)
                           : mode == "ceil"              ? std::ceil(at)
                           : mode == "round_prefer_ceil" ? std::floor(at + 0.5)
                                                         : std::ceil(at - 0.5);
    places[i] = std::isnan(at) ? -1 : std::clamp<int64_t>(WholePart(nearest), 0, axis.in - 1);
    if (axis.IsKept()) places[i] = i;
  }
}

template <typename Word>
absl::Status Nearest(const PlainCall& c, const ResizedAxes& axes) {
  absl::InlinedVector<int64_t*, 8> places;
  for (const ResizedAxis& axis : axes) {
    SP_ASSIGN_OR_RETURN(places.emplace_back(), c.Take<int64_t>({axis.out}));
    FindNearest(c, axis, places.back());
  }
  alignas(double) char outside[sizeof(double)] = {};
  StoreAs(c.In(0).dtype, outside, 0, c.Float("extrapolation_value", 0));
  const Strides strides = DenseStrides(c.In(0).shape);
  const void* in = c.In(0).data;
  void* out = c.Out(0).data;
  const int64_t width = axes.back().out, *columns = places.back();
  c.ForEach(ElementCount(c.Out(0).shape) / width, width, [&](int64_t row) {
    int64_t start = 0;
    for (int64_t d = std::ssize(axes) - 2, rest = row; d >= 0 && start >= 0;
         rest /= axes[d--].out) {
      const int64_t place = places[d][rest % axes[d].out];
      start = place < 0 ? -1 : start + place * strides[d];
    }
    for (int64_t i = 0, size = width, to = row * width; i < size; ++i) {
      const bool inside = start >= 0 && columns[i] >= 0;
      CopyWord<Word>(inside ? in : outside, inside ? start + columns[i] : 0, out, to + i);
    }
  });
  return absl::OkStatus();
}

// For each output place, `count` input places and their weights. One outside starts with -1.
template <typename T>
struct Taps {
  int64_t count;
  int64_t* places;
  T* weights;
};

double CubicWeight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

template <typename T>
absl::StatusOr<Taps<T>> TapsOf(const PlainCall& c, const ResizedAxis& axis) {
  const bool cubic = c.Text("mode", "") == "cubic", excludes = c.Flag("exclude_outside");
  const double a = c.Float("cubic_coeff_a", -0.75F);
  // Antialiasing stretches the filter by as much as the axis shrinks.
  const double squeeze = c.Flag("antialias") ? std::min(axis.scale, 1.0) : 1;
  const int64_t reach = WholePart(std::ceil((cubic ? 2 : 1) / squeeze)), count = 2 * reach;
  SP_ASSIGN_OR_RETURN(int64_t * places, c.Take<int64_t>({axis.out, count}));
  SP_ASSIGN_OR_RETURN(T * weights, c.Take<T>({axis.out, count}));
  const std::string_view transform = TransformOf(c);
  for (int64_t i = 0; i < axis.out; ++i) {
    const auto at = Coordinate<double>(transform, axis, i);
    double total = 0;
    for (int64_t tap = 0; tap < count; ++tap) {
      const int64_t place = WholePart(std::floor(at)) - reach + 1 + tap;
      const int64_t inside = std::clamp<int64_t>(place, 0, axis.in - 1);
      const double distance = std::fabs(static_cast<double>(place) - at) * squeeze;
      double weight = cubic ? CubicWeight(distance, a) : std::max(1 - distance, 0.0);
      if (excludes && inside != place) weight = 0;
      places[i * count + tap] = std::isnan(at) ? -1 : inside;
      weights[i * count + tap] = static_cast<T>(weight);
      total += weight;
    }
    for (int64_t tap = 0; tap < count && total != 0; ++tap) weights[i * count + tap] /= total;
  }
  return Taps<T>{count, places, weights};
}

template <typename T>
void Interpolate(const PlainCall& c, const Taps<T>& taps, const AroundAxis& from, int64_t length,
                 const T* in, T* out) {
  const T outside = c.Float("extrapolation_value", 0);
  const int64_t inner = from.inner, count = taps.count;
  c.ForRanges(from.outer * length, inner * count, [&](int64_t begin, int64_t end) {
    const T* source = in + begin / length * from.length * inner;
    for (int64_t item = begin, i = begin % length; item < end; ++item) {
      const int64_t* places = taps.places + i * count;
      const T* weights = taps.weights + i * count;
      T* row = out + item * inner;
      if (inner == 1 && places[0] >= 0) {
        T sum = 0;
        for (int64_t tap = 0; tap < count; ++tap) sum += weights[tap] * source[places[tap]];
        *row = sum;
      } else {
        std::fill_n(row, inner, places[0] < 0 ? outside : 0);
        for (int64_t tap = 0; tap < count && places[0] >= 0; ++tap) {
          const T weight = weights[tap], *terms = source + places[tap] * inner;
          for (int64_t j = 0; j < inner; ++j) row[j] += weight * terms[j];
        }
      }
      if (++i < length) continue;
      i = 0;
      source += from.length * inner;
    }
  });
}

template <typename T>
absl::Status InterpolateAll(const PlainCall& c, const ResizedAxes& axes, const T* in, T* result) {
  // Axes that shrink go first, so that no step is larger than both ends. The last axis, which is
  // the dearest, is done where the tensor is smallest.
  Dims order;
  for (int64_t d = 0; d < std::ssize(axes); ++d) {
    if (axes[d].out < axes[d].in) order.push_back(d);
  }
  for (int64_t d = std::ssize(axes) - 1; d >= 0; --d) {
    if (axes[d].out >= axes[d].in && !axes[d].IsKept()) order.push_back(d);
  }
  Dims shape = DimsOf(c.In(0).shape);
  if (order.empty()) std::copy_n(in, ElementCount(shape), result);
  for (const int64_t d : order) {
    const AroundAxis from = AroundAxis::Of(shape, d);
    shape[d] = axes[d].out;
    T* out = result;
    if (d != order.back()) {
      SP_ASSIGN_OR_RETURN(out, c.Take<T>({ElementCount(shape)}));
    }
    SP_ASSIGN_OR_RETURN(const Taps<T> taps, TapsOf<T>(c, axes[d]));
    Interpolate(c, taps, from, axes[d].out, std::exchange(in, out), out);
  }
  return absl::OkStatus();
}

absl::Status Resize(const PlainCall& c) {
  const DeviceTensor &x = c.In(0), &y = c.Out(0);
  const ResizedAxes axes = AxesOf(c);
  if (c.Text("mode", "nearest") == "nearest") {
    const int bytes = ElementBytes(x.dtype);
    if (bytes <= 2) return bytes == 1 ? Nearest<uint8_t>(c, axes) : Nearest<uint16_t>(c, axes);
    return bytes == 4 ? Nearest<uint32_t>(c, axes) : Nearest<uint64_t>(c, axes);
  }
  if (x.dtype == DType::kF32)
    return InterpolateAll(c, axes, Elements<float>(x), Elements<float>(y));
  const int64_t in_size = ElementCount(x.shape), out_size = ElementCount(y.shape);
  SP_ASSIGN_OR_RETURN(double* in, c.Take<double>({in_size}));
  SP_ASSIGN_OR_RETURN(double* out, c.Take<double>({out_size}));
  for (int64_t i = 0; i < in_size; ++i) in[i] = Reals(x)[i];
  SP_RETURN_IF_ERROR(InterpolateAll(c, axes, in, out));
  const bool rounds = IsIntegral(y.dtype);
  for (int64_t i = 0; i < out_size; ++i) Reals(y).Set(i, rounds ? std::rint(out[i]) : out[i]);
  return absl::OkStatus();
}

// Halves are interpolated faster as floats.
absl::Status TakesResized(const KernelRequest& request) {
  return IsFloat(InputDType(request, 0)) ? TakesF32OrF64(request) : TakesReals(request);
}

}  // namespace

PlainKernels ResizeKernels() {
  return {{"Resize", Resize, TakesResized}, {"Upsample", Resize, TakesResized}};
}

}  // namespace shapeproof
