#pragma once

// A sum that is kept in f32 drifts as it outgrows its terms, and stalls at 2^24 of them. So kernels
// sum a *stretch* of terms in f32, at full speed, and the stretches in f64.

#include <cstdint>
#include <type_traits>

#include "base/host_device.h"

namespace shapeproof {

// Equal terms, whose roundings all lean one way, lose about 5e-5 in a stretch.
inline constexpr int64_t kStretch = 4096;

// For a loop that is no faster in f32. Integers wrap.
template <typename T>
using SumType = std::conditional_t<std::is_floating_point_v<T>, double, T>;

// For terms that come one by one, on a GPU, where f64 may be slow.
class LongSum {
 public:
  SP_HOST_DEVICE void Add(float term) {
    stretch_ += term;
    if (++terms_ < kStretch) return;
    earlier_ += stretch_;
    stretch_ = 0;
    terms_ = 0;
  }

  SP_HOST_DEVICE float total() const { return static_cast<float>(earlier_ + stretch_); }

 private:
  double earlier_ = 0;
  float stretch_ = 0;
  int terms_ = 0;
};

}  // namespace shapeproof
