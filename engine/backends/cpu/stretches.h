#pragma once

// How the CPU's vector kernels take long sums: see engine/backends/portable/long_sums.h.

#include <algorithm>
#include <cstdint>

#include "engine/backends/portable/long_sums.h"

namespace shapeproof {

// Whole runs of terms, or a piece of one.
struct Stretch {
  int64_t first_run, runs, first_term, terms;
};

// Cuts `runs` runs, of `length` terms each, into stretches of up to `most`. The length is not 0.
template <typename Visit>
void ForEachStretch(int64_t runs, int64_t length, const Visit& visit, int64_t most = kStretch) {
  const int64_t together = std::max<int64_t>(1, most / length);
  for (int64_t run = 0; run < runs; run += together) {
    for (int64_t term = 0; term < length; term += most) {
      visit(Stretch{run, std::min(together, runs - run), term, std::min(most, length - term)});
    }
  }
}

// Up to `Room` sums side by side. A kernel writes those of a stretch to `floats()`.
template <int64_t Room>
class StretchTotals {
 public:
  explicit StretchTotals(int64_t size) : size_(size) { std::fill_n(totals_, size, 0.0); }

  float* floats() { return floats_; }

  void AddFloats() {
    for (int64_t i = 0; i < size_; ++i) totals_[i] += floats_[i];
  }

  // Puts the totals in `floats()`.
  float* Round(double factor = 1) {
    for (int64_t i = 0; i < size_; ++i) floats_[i] = static_cast<float>(factor * totals_[i]);
    return floats_;
  }

 private:
  int64_t size_;
  double totals_[Room];
  float floats_[Room];
};

}  // namespace shapeproof
