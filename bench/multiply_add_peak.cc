// Prints how many f32 multiply-adds one core can do in a second, on values in registers. With the
// argument `bytes`, it counts those of the fastest instruction for 8 bits, even if that saturates.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string_view>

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

using Ints = hn::Vec<hn::RebindToSigned<FloatTag>>;

// `step` does 4 multiply-adds in each lane.
template <typename Step>
double RateOfSteps(const Step& step) {
  const hn::RebindToSigned<FloatTag> ints;
  const auto start = std::chrono::steady_clock::now();
  const Ints factor = hn::BitCast(ints, Splat(unknown));
  Ints chains[kChains];
#pragma GCC unroll 12
  for (Ints& chain : chains) chain = hn::BitCast(ints, Splat(unknown));
  for (int i = 0; i < kSteps; ++i) {
#pragma GCC unroll 12
    for (Ints& chain : chains) chain = step(chain, factor);
  }
  Ints all = factor;
#pragma GCC unroll 12
  for (const Ints& chain : chains) all = hn::Xor(all, chain);
  unknown = hn::GetLane(all) == 1 ? 0.25F : 0.5F;
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  return 4.0 * kSteps * kChains * kLanes / took.count();
}

double ByteRate() {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni")) {
    return RateOfSteps([](Ints sum, Ints factor) SP_VECTOR_LAMBDA {
      asm("vpdpbusd %1, %1, %0" : "+v"(sum.raw) : "v"(factor.raw));
      return sum;
    });
  }
#endif
  return RateOfSteps([](Ints sum, Ints factor) SP_VECTOR_LAMBDA {
#if HWY_TARGET == HWY_SCALAR
    return hn::MulAdd(
        hn::MulAdd(hn::MulAdd(hn::MulAdd(sum, factor, sum), factor, sum), factor, sum), factor,
        sum);
#else
    const hn::RebindToSigned<FloatTag> ints;
    const hn::Repartition<int8_t, FloatTag> bytes;
#if HWY_ARCH_X86
    const auto pairs = hn::SatWidenMulPairwiseAdd(
        hn::Repartition<int16_t, FloatTag>(),
        hn::BitCast(hn::Repartition<uint8_t, FloatTag>(), sum), hn::BitCast(bytes, factor));
    sum = hn::Add(sum, hn::BitCast(ints, pairs));
    // Otherwise the compiler keeps a copy of each sum, and runs out of registers.
    asm volatile("" : "+v"(sum.raw));
    return sum;
#else
    return hn::SumOfMulQuadAccumulate(ints, hn::BitCast(bytes, sum), hn::BitCast(bytes, factor),
                                      sum);
#endif
#endif
  });
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(Rate);
HWY_EXPORT(ByteRate);

double BestRate(bool of_bytes) {
  const auto rate = of_bytes ? HWY_DYNAMIC_POINTER(ByteRate) : HWY_DYNAMIC_POINTER(Rate);
  double best = 0;
  for (int turn = 0; turn < 100; ++turn) best = std::max(best, rate());
  return best;
}

}  // namespace shapeproof

int main(int argc, char** argv) {
  std::printf("%g\n", shapeproof::BestRate(argc > 1 && std::string_view(argv[1]) == "bytes"));
}
#endif
