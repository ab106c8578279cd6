// Where the outputs of Resize and Upsample come from, one axis at a time.
#pragma once

#include <cmath>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "engine/backends/device.h"
#include "engine/backends/portable/layout.h"
#include "engine/backends/portable/rounding.h"
#include "ops/node_attributes.h"

namespace shapeproof {

struct ResizedAxis {
  int64_t in, out;
  double scale = 1;
  double crop_begin = 0, crop_end = 1;

  SP_HOST_DEVICE bool IsKept() const {
    return in == out && scale == 1 && crop_begin == 0 && crop_end == 1;
  }
  SP_HOST_DEVICE int64_t Inside(int64_t place) const {
    return place < 0 ? 0 : place < in ? place : in - 1;
  }
};

using ResizedAxes = absl::InlinedVector<ResizedAxis, 8>;

struct Resizing {
  enum Mode : uint8_t { kNearest, kLinear, kCubic };
  enum Transform : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPyTorchHalfPixel,
    kHalfPixelForNearest,
    kAsymmetric,
    kAlignCorners,
    kCrop,
  };
  enum Tie : uint8_t { kPreferFloor, kPreferCeil, kFloor, kCeil, kCeilIfShrinking };
  enum Policy : uint8_t { kStretch, kNotLarger, kNotSmaller };

  struct Tap {
    int64_t place;
    double weight;  // Not yet divided by the sum of all.
  };

  static Resizing Of(const NodeAttributes& attributes, int opset);

  // `inputs` are the call's. All but the first must be in host memory.
  ResizedAxes AxesOf(const KernelCall& call, const std::vector<DeviceTensor>& inputs) const;
  // Those that change. Axes that shrink go first, so that no step is larger than both ends. The
  // last axis, which is the dearest, is done where the tensor is smallest.
  static Dims Order(const ResizedAxes& axes);

  // Where an output place lies in the input, or NaN if a crop puts it outside.
  template <typename Real>
  SP_HOST_DEVICE Real Coordinate(const ResizedAxis& axis, int64_t place) const {
    const auto x = static_cast<Real>(place), scale = static_cast<Real>(axis.scale);
    const auto in = static_cast<Real>(axis.in), out = static_cast<Real>(axis.out);
    const Real half = 0.5;
    if (transform == kAsymmetric) return x / scale;
    if (transform == kHalfPixelForNearest) return (x + half) / scale;
    if (transform == kAlignCorners) return axis.out == 1 ? 0 : x * (in - 1) / (out - 1);
    if (transform == kCrop) {
      const auto begin = static_cast<Real>(axis.crop_begin), end = static_cast<Real>(axis.crop_end);
      const Real at = axis.out == 1 ? half * (begin + end) * (in - 1)
                                    : begin * (in - 1) + x * (end - begin) * (in - 1) / (out - 1);
      return at >= 0 && at <= in - 1 ? at : NAN;
    }
    if (transform == kPyTorchHalfPixel && axis.out == 1) return 0;
    const Real shift = transform == kHalfPixelSymmetric ? in / 2 * (1 - out / (scale * in)) : 0;
    return shift + (x + half) / scale - half;
  }

  // The input place, or -1 for one outside. Ties fall as they do in floats, which is what ONNX
  // Runtime and PyTorch use.
  SP_HOST_DEVICE int64_t Nearest(const ResizedAxis& axis, int64_t place) const {
    if (axis.IsKept()) return place;
    const double at = Coordinate<float>(axis, place);
    const Tie way = tie != kCeilIfShrinking ? tie : axis.scale < 1 ? kCeil : kFloor;
    const double nearest = way == kFloor        ? std::floor(at)
                           : way == kCeil       ? std::ceil(at)
                           : way == kPreferCeil ? std::floor(at + 0.5)
                                                : std::ceil(at - 0.5);
    return std::isnan(at) ? -1 : axis.Inside(WholePart(nearest));
  }

  // Antialiasing stretches the filter by as much as the axis shrinks.
  SP_HOST_DEVICE double Squeeze(const ResizedAxis& axis) const {
    return antialiases && axis.scale < 1 ? axis.scale : 1;
  }

  SP_HOST_DEVICE int64_t TapCount(const ResizedAxis& axis) const {
    return 2 * WholePart(std::ceil((mode == kCubic ? 2 : 1) / Squeeze(axis)));
  }

  SP_HOST_DEVICE Tap TapAt(const ResizedAxis& axis, double coordinate, int64_t tap) const {
    const int64_t place = WholePart(std::floor(coordinate)) - TapCount(axis) / 2 + 1 + tap;
    if (excludes_outside && axis.Inside(place) != place) return {axis.Inside(place), 0};
    const double d = std::fabs(static_cast<double>(place) - coordinate) * Squeeze(axis);
    // A tap beyond the filter's reach must not bring in a NaN or an infinity from there.
    if (antialiases && d >= (mode == kCubic ? 2 : 1))
      return {axis.Inside(WholePart(std::floor(coordinate))), 0};
    const double a = cubic_coefficient;
    const double weight = mode == kLinear ? std::fmax(1 - d, 0.0)
                          : d <= 1        ? ((a + 2) * d - (a + 3)) * d * d + 1
                          : d < 2         ? a * (((d - 5) * d + 8) * d - 4)
                                          : 0;
    return {axis.Inside(place), weight};
  }

  Mode mode;
  Transform transform;
  Tie tie;
  Policy policy;
  bool antialiases, excludes_outside;
  float cubic_coefficient;
  int scales_input;
  const std::vector<float>* listed_scales;  // Null unless they are an attribute.
};

}  // namespace shapeproof
