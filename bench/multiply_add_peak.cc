// Prints how many f32 multiply-adds one core can do in a second, on values in registers.

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/multiply_add_peak.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

// Enough independent chains to hide the latency of each step.
constexpr int kChains = 12;
constexpr int kSteps = 1 << 20;

// Volatile, so that the compiler can neither know the factor nor drop the result.
volatile float unknown = 0.5F;

double Rate() {
  const auto start = std::chrono::steady_clock::now();
  const Floats factor = Splat(unknown);
  Floats chains[kChains];
#pragma GCC unroll 12
  for (Floats& chain : chains) chain = Splat(unknown);
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (Floats& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
#pragma GCC unroll 12
  for (const Floats& chain : chains) unknown = hn::GetLane(chain) / 2;
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  return double{kSteps} * kChains * kLanes / took.count();
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(Rate);

double BestRate() {
  double best = 0;
  for (int turn = 0; turn < 100; ++turn) best = std::max(best, HWY_DYNAMIC_DISPATCH(Rate)());
  return best;
}

}  // namespace shapeproof

int main() { std::printf("%g\n", shapeproof::BestRate()); }
#endif
