// Teams of threads that each reduce one group of elements.
#pragma once

#include <cstdint>

#include "engine/backends/gpu/kernels/kernel.h"

namespace shapeproof::gpu {

struct Teams {
  static constexpr int kThreads = kBlock;
  static constexpr int kThreadBits = 8;
  static_assert(kThreads == 1 << kThreadBits);
  using Shared = uint64_t[kThreads];

  SP_HOST_DEVICE int lanes() const { return 1 << lane_bits; }
  SP_HOST_DEVICE int per_block() const { return kThreads >> lane_bits; }
  int64_t blocks() const { return (int64_t{groups} + per_block() - 1) / per_block(); }

  template <typename Thread>
  SP_DEVICE int LaneOf(const Thread& thread) const {
    return lanes_adjoin ? thread.index & (lanes() - 1) : thread.index >> (kThreadBits - lane_bits);
  }

  // -1 for a thread that has none. It must still call Reduce.
  template <typename Thread>
  SP_DEVICE int GroupOf(const Thread& thread) const {
    const int team = lanes_adjoin ? thread.index >> lane_bits : thread.index & (per_block() - 1);
    const int first = thread.block * per_block();
    return team < groups - first ? first + team : -1;
  }

  // Gives each lane the combination of all the lanes' values.
  template <typename T, typename Thread, typename Combine>
  SP_DEVICE T Reduce(const Thread& thread, Shared& shared, T value, const Combine& combine) const {
    // The bits of a thread's index in which teammates differ.
    const int mask = lanes_adjoin ? lanes() - 1 : kThreads - per_block();
    SP_UNROLL for (int bit = 1; bit < kWarp; bit *= 2) {
      if ((mask & bit) != 0) value = combine(value, thread.Swap(value, bit));
    }
    const int warp_mask = mask & ~(kWarp - 1);
    if (warp_mask == 0) return value;
    T* values = reinterpret_cast<T*>(shared);
    values[thread.index] = value;
    thread.SyncBlock();
    // Those bits are neighbours, so the lowest is the step.
    const int first = thread.index & ~warp_mask, step = warp_mask & -warp_mask;
    value = values[first];
    for (int other = step; other <= warp_mask; other += step) {
      value = combine(value, values[first + other]);
    }
    thread.SyncBlock();
    return value;
  }

  template <typename Thread>
  SP_DEVICE float Sum(const Thread& thread, Shared& shared, float value) const {
    return Reduce(thread, shared, value, [](float a, float b) { return a + b; });
  }

  int groups = 0;
  int lane_bits = 0;
  // Whether neighbouring threads are of one team, as suits a group whose members are neighbours.
  bool lanes_adjoin = true;
};

}  // namespace shapeproof::gpu
