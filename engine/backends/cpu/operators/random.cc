// Operators that draw random numbers.

#include <bit>
#include <cstring>
#include <numbers>
#include <random>

#include "engine/backends/cpu/operators/cpu_kernel.h"

namespace shapeproof {
namespace {

// With a seed, a node's n-th launch draws the same numbers in every process. The standard
// library's distributions differ from one library to the next, so they are not used.
class Draws {
 public:
  explicit Draws(const CpuCall& c) : engine_(Seed(c)) {}

  // In [0, 1), with 53 bits.
  double Uniform() {
    const auto high = static_cast<double>(engine_() >> 5);
    return (high * 0x1p26 + static_cast<double>(engine_() >> 6)) * 0x1p-53;
  }

  double Normal() {
    const double radius = std::sqrt(-2 * std::log1p(-Uniform()));
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

 private:
  static uint32_t Seed(const CpuCall& c) {
    const auto* real = c.Find<float>("seed");
    const auto* whole = c.Find<int64_t>("seed");
    if (real == nullptr && whole == nullptr) return std::random_device()();
    const auto seed =
        real != nullptr ? std::bit_cast<uint32_t>(*real) : static_cast<uint32_t>(*whole);
    // An odd step that is far from small, so that neighbouring seeds do not meet.
    return seed + static_cast<uint32_t>(c.earlier_launches) * 0x9e3779b9U;
  }

  std::mt19937 engine_;
};

absl::Status Fill(const CpuCall& c, absl::FunctionRef<double(Draws&, int64_t)> draw) {
  Draws draws(c);
  for (int64_t i = 0, size = ElementCount(c.Out(0).shape); i < size; ++i) {
    Reals(c.Out(0)).Set(i, draw(draws, i));
  }
  return absl::OkStatus();
}

absl::Status RandomUniform(const CpuCall& c) {
  const double low = c.Float("low"), high = c.Float("high");
  return Fill(c, [&](Draws& draws, int64_t /*i*/) { return low + (high - low) * draws.Uniform(); });
}

absl::Status RandomNormal(const CpuCall& c) {
  const double mean = c.Float("mean"), scale = c.Float("scale");
  return Fill(c, [&](Draws& draws, int64_t /*i*/) { return mean + scale * draws.Normal(); });
}

absl::Status Bernoulli(const CpuCall& c) {
  return Fill(c,
              [&](Draws& draws, int64_t i) { return draws.Uniform() < Reals(c.In(0))[i] ? 1 : 0; });
}

absl::Status Multinomial(const CpuCall& c) {
  const Reals logits(c.In(0));
  const int64_t classes = c.In(0).shape[1], samples = c.Out(0).shape[1];
  SP_ASSIGN_OR_RETURN(double* totals, c.Take<double>({classes}));
  return Fill(c, [&](Draws& draws, int64_t i) {
    if (i % samples == 0) {
      const int64_t start = i / samples * classes;
      double peak = -HUGE_VAL, total = 0;
      for (int64_t k = 0; k < classes; ++k) peak = std::fmax(peak, logits[start + k]);
      for (int64_t k = 0; k < classes; ++k) {
        totals[k] = total +=
            logits[start + k] == peak ? 1 : std::fmax(std::exp(logits[start + k] - peak), 0);
      }
    }
    const double* chosen =
        std::upper_bound(totals, totals + classes - 1, draws.Uniform() * totals[classes - 1]);
    return static_cast<double>(chosen - totals);
  });
}

absl::Status Dropout(const CpuCall& c) {
  const DeviceTensor& x = c.In(0);
  const Reals mask(c.Out(1));
  const int64_t size = ElementCount(x.shape);
  const double ratio = Reals(c.In(2)).Or(0, 0) != 0 ? Reals(c.In(1)).Or(0, 0.5) : 0;
  if (ratio == 0) {
    std::memcpy(c.Out(0).data, x.data, size * BitWidth(x.dtype) / 8);
    for (int64_t i = 0; i < size && mask; ++i) mask.Set(i, 1);
    return absl::OkStatus();
  }
  return Fill(c, [&](Draws& draws, int64_t i) {
    const double kept = draws.Uniform() >= ratio ? 1 : 0;
    mask.Set(i, kept);
    return kept * Reals(x)[i] / (1 - ratio);
  });
}

absl::Status TakesAnyInput(const KernelRequest& /*request*/) { return absl::OkStatus(); }

}  // namespace

CpuKernels RandomKernels() {
  return {{"RandomUniform", RandomUniform, TakesAnyInput},
          {"RandomUniformLike", RandomUniform, TakesAnyInput},
          {"RandomNormal", RandomNormal, TakesAnyInput},
          {"RandomNormalLike", RandomNormal, TakesAnyInput},
          {"Bernoulli", Bernoulli},
          {"Multinomial", Multinomial},
          {"Dropout", Dropout}};
}

}  // namespace shapeproof
