// Checks on elements that run on the GPU, and the flag in which they leave the first failure.
#pragma once

#include <cstdint>

#include "engine/backends/gpu/kernels/kernel.h"
#include "engine/backends/portable/range_check.h"
#include "engine/backends/stream.h"

namespace shapeproof::gpu {

// All its bits are set until a check fails.
struct FailureFlag {
  static constexpr uint32_t kNone = UINT32_MAX;
  static constexpr int kPieces = 4, kPieceBits = 16;
  static_assert(kMaxElements <= int64_t{1} << (64 - kPieceBits));

  // The number of the check that failed.
  uint32_t check;
  // Each is the position, then a piece of the value. The least of each belongs to the same element,
  // so threads need no lock.
  uint64_t pieces[kPieces];

  CheckFailure Read() const {
    uint64_t bits = 0;
    for (int i = 0; i < kPieces; ++i) bits |= (pieces[i] & 0xffff) << (i * kPieceBits);
    return {static_cast<int>(check), static_cast<int64_t>(pieces[0] >> kPieceBits),
            static_cast<int64_t>(bits)};
  }
};

// A kernel whose addresses depend on elements does nothing after a failure, since its proof may
// rely on the check that failed. If it makes a check itself, this is that check.
struct Guard {
  SP_DEVICE bool Halted() const { return flag->check < number; }
  SP_DEVICE bool Breaks(int range, int64_t value) const {
    return (low[range] <= value && value <= high[range]) == forbidden;
  }

  template <typename Thread>
  SP_DEVICE void Fail(const Thread& thread, int64_t position, int64_t value) const {
    flag->check = number;
    for (int i = 0; i < FailureFlag::kPieces; ++i) {
      const uint64_t piece = static_cast<uint64_t>(value) >> (i * FailureFlag::kPieceBits) & 0xffff;
      thread.AtomicMin(&flag->pieces[i],
                       static_cast<uint64_t>(position) << FailureFlag::kPieceBits | piece);
    }
  }

  FailureFlag* flag;
  uint32_t number = FailureFlag::kNone;
  int period = 0;
  bool forbidden = false;
  int64_t low[kMaxDeferredRanges] = {}, high[kMaxDeferredRanges] = {};
};

struct CheckElements : ManyItems {
  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    if (guard.Halted()) return;
    const RangeCheck check = {dtype, data, guard.low, guard.high, guard.period, guard.forbidden};
    for (int64_t i = FirstOf(thread); i < count; i += threads()) {
      if (check.Violates(i)) return guard.Fail(thread, i, LoadAs<int64_t>(dtype, data, i));
    }
  }

  Guard guard;
  DType dtype;
  const void* data;
};

}  // namespace shapeproof::gpu
