// Gathers and scatters. The checked forms test each index as they read it, and skip a bad one.
#pragma once

#include "engine/backends/gpu/kernels/copy.h"
#include "engine/backends/gpu/kernels/failure.h"
#include "engine/backends/portable/long_sums.h"

namespace shapeproof::gpu {

// Finds the rows of the data that tuples of indices pick. See GatherRowsFunctor.
struct RowFinder {
  // -1 for a tuple that fails the check.
  template <bool Checked, typename Thread>
  SP_DEVICE int64_t Start(const Thread& thread, int row) const {
    int64_t start = bases.At(row);
    const int first = tuples.At(row) * length;
    for (int axis = 0; axis < length; ++axis) {
      const int64_t index = is_64_bit ? static_cast<const int64_t*>(indices)[first + axis]
                                      : static_cast<const int32_t*>(indices)[first + axis];
      if (Checked && guard.Breaks(axis, index)) {
        guard.Fail(thread, first + axis, index);
        return -1;
      }
      start += (index < 0 ? index + dims[axis] : index) * strides[axis];
    }
    return start;
  }

  Guard guard;  // With a range for each axis.
  Walk bases, tuples;
  const void* indices;
  bool is_64_bit;
  int length;
  int64_t dims[kMaxDeferredRanges] = {}, strides[kMaxDeferredRanges] = {};
};

// The threads of a row are its lanes. Each has several loads in flight, a lane count apart.
template <bool Checked>
struct GatherRows : Items {
  static constexpr int kWordsEach = 4;

  RowFinder finder;  // In words.
  Divisor lanes;
  int row_words;
  const void* data;
  void* out;
  int bytes;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    int row = ItemOf(thread);
    if (row < 0 || finder.guard.Halted()) return;
    const int lane = lanes.TakeRemainder(row);
    const int64_t start = finder.Start<Checked>(thread, row);
    if (Checked && start < 0) return;
    WithWord(bytes, [&]<typename Word>(Word) {
      const Word* from = static_cast<const Word*>(data) + start + lane;
      Word* to = static_cast<Word*>(out) + int64_t{row} * row_words + lane;
      Word words[kWordsEach] = {};
      SP_UNROLL for (int k = 0; k < kWordsEach; ++k) {
        const int at = k * lanes.value;
        if (at < row_words - lane) words[k] = from[at];
      }
      SP_UNROLL for (int k = 0; k < kWordsEach; ++k) {
        const int at = k * lanes.value;
        if (at < row_words - lane) to[at] = words[k];
      }
    });
  }
};

// A scatter sorts its updates by the row that they go to, keeping their order. So it needs no
// atomics, and gives what the CPU gives.
template <bool Checked>
struct FindTargets : Items {
  RowFinder finder;
  uint64_t* targets;
  int* updates;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int row = ItemOf(thread);
    if (row < 0) return;
    targets[row] = finder.guard.Halted() ? 0 : finder.Start<Checked>(thread, row);
    updates[row] = row;
  }
};

// An item is one element of an update. The last update to each row does the work of all of them.
struct ApplyUpdates : Items {
  Guard guard;
  const uint64_t* targets;  // Sorted.
  const int* order;
  int rows;
  Divisor row_size;
  Floats updates, out;
  bool overwrites;  // Then the elements are words of `bytes`, whatever their dtype.
  int bytes;
  BinaryOp op;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    int last = ItemOf(thread);
    if (last < 0 || guard.Halted()) return;
    const int column = row_size.TakeRemainder(last);
    const uint64_t target = targets[last];
    if (last + 1 < rows && targets[last + 1] == target) return;
    const int to = static_cast<int>(target) + column;
    if (overwrites) {
      return WithWord(bytes, [&]<typename Word>(Word) {
        static_cast<Word*>(out.data)[to] =
            static_cast<const Word*>(updates.data)[order[last] * row_size.value + column];
      });
    }
    int first = last;
    while (first > 0 && targets[first - 1] == target) --first;
    float total = out[to];
    LongSum sum;
    sum.Add(total);
    for (int i = first; i <= last; ++i) {
      const float update = updates[order[i] * row_size.value + column];
      sum.Add(update);
      total = ApplyBinary(op, total, update);
    }
    out.Set(to, op == BinaryOp::kAdd && last - first >= kStretch ? sum.total() : total);
  }
};

using IndexingKernels = KernelList<CheckElements, GatherRows<false>, GatherRows<true>,
                                   FindTargets<false>, FindTargets<true>, ApplyUpdates>;

}  // namespace shapeproof::gpu
