#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"

namespace shapeproof {

// Discrete Fourier transforms of one size, by pocketfft. Threads may share one.
class Fourier {
 public:
  // `size` is positive. Allocates, unless that size has been planned lately.
  static absl::StatusOr<Fourier> Plan(int64_t size);

  // The elements of working memory that a transform needs.
  static int64_t Room(int64_t size);

  // In place, and unscaled in both directions.
  void Transform(std::complex<double>* signal, bool inverse, std::complex<double>* room) const;

 private:
  explicit Fourier(std::shared_ptr<const void> plan) : plan_(std::move(plan)) {}

  std::shared_ptr<const void> plan_;
};

}  // namespace shapeproof
