// memory_bandwidth THREADS prints how many bytes so many threads can read from memory in a second.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/memory_bandwidth.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

// Reads equal parts of the words side by side, a cache line of each at a time.
uint32_t ReadStreams(const uint32_t* words, int64_t count, int64_t streams) {
  constexpr int64_t kLine = 16;
  const hn::RebindToUnsigned<FloatTag> tag;
  const int64_t length = count / streams / kLine * kLine;
  auto sum = hn::Zero(tag);
  for (int64_t at = 0; at < length; at += kLine) {
    for (int64_t stream = 0; stream < streams; ++stream) {
      SP_UNROLL
      for (int64_t i = 0; i < kLine; i += kLanes) {
        sum = hn::Add(sum, hn::LoadU(tag, words + stream * length + at + i));
      }
    }
  }
  return hn::ReduceSum(tag, sum);
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(ReadStreams);

double BestBandwidth(int threads) {
  // Far more than a last-level cache holds.
  const std::vector<uint32_t> words(100'000'000, 1);
  const int64_t share = std::ssize(words) / threads;
  std::vector<uint32_t> sums(threads);
  double best = 0;
  for (int turn = 0; turn < 20; ++turn) {
    const auto read = [&](int thread) {
      sums[thread] =
          HWY_DYNAMIC_DISPATCH(ReadStreams)(words.data() + thread * share, share, 1 << turn % 4);
    };
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> helpers;
    for (int thread = 1; thread < threads; ++thread) helpers.emplace_back(read, thread);
    read(0);
    for (std::thread& helper : helpers) helper.join();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    // Each word is 1, so the sums count the words that were read.
    double bytes = 0;
    for (const uint32_t sum : sums) bytes += 4.0 * sum;
    best = std::max(best, bytes / took.count());
  }
  return best;
}

}  // namespace shapeproof

int main(int argc, char** argv) {
  const auto threads = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threads < 1 || threads > 1024) {
    std::fputs("usage: memory_bandwidth THREADS\n", stderr);
    return 2;
  }
  std::printf("%g\n", shapeproof::BestBandwidth(static_cast<int>(threads)));
}
#endif
