// What GPU kernels are built from.
//
// A kernel is a struct of its arguments. `blocks()` and `kThreads` give its grid, and
// `operator()(thread)` is the work of one thread. If its threads work together, it has a type
// `Shared` for their common memory, and takes that too.
//
// A thread has `block` and `index`, and the few instructions that only a GPU has: see
// engine/backends/gpu/cuda/thread.cuh. The tests have another, which walks grids on the host.
#pragma once

#include <cstdint>

#include "base/host_device.h"

#ifdef __CUDACC__
#define SP_DEVICE __device__ __forceinline__
#define SP_UNROLL _Pragma("unroll")
#else
#define SP_DEVICE inline
#define SP_UNROLL
#endif

namespace shapeproof::gpu {

inline constexpr int kWarp = 32;
inline constexpr int kBlock = 256;

// A back end compiles the kernels in each list.
template <typename... Kernels>
struct KernelList {};

// For a kernel whose threads each take one of `count` items.
struct Items {
  static constexpr int kThreads = kBlock;

  int64_t blocks() const { return (int64_t{count} + kThreads - 1) / kThreads; }
  // -1 for a thread that has none.
  template <typename Thread>
  SP_DEVICE int ItemOf(const Thread& thread) const {
    const unsigned item = static_cast<unsigned>(thread.block) * kThreads + thread.index;
    return item < static_cast<unsigned>(count) ? static_cast<int>(item) : -1;
  }

  int count = 0;
};

// For a kernel whose threads stride through any number of items.
struct ManyItems {
  static constexpr int kThreads = kBlock;
  static constexpr int64_t kMaxBlocks = 4096;

  SP_HOST_DEVICE int64_t blocks() const {
    return count < kMaxBlocks * kThreads ? (count + kThreads - 1) / kThreads : kMaxBlocks;
  }
  SP_DEVICE int64_t threads() const { return blocks() * kThreads; }
  template <typename Thread>
  SP_DEVICE int64_t FirstOf(const Thread& thread) const {
    return int64_t{thread.block} * kThreads + thread.index;
  }

  int64_t count = 0;
};

}  // namespace shapeproof::gpu
