#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "engine/backends/device.h"
#include "engine/backends/fused_steps.h"

namespace shapeproof {

// Keys that one row of a mask serves.
struct MaskRun {
  int64_t row, begin, end;
};
using MaskRuns = absl::InlinedVector<MaskRun, fused::kMaxMaskTests + 1>;

// Picks the rows of a mask that is a table (see fused::kFullAttention). It points into the call.
class MaskTests {
 public:
  MaskTests(const KernelCall& call, size_t position);

  bool empty() const { return tests_.empty(); }
  // They cover the keys from `begin` up to `end`, in order. With no tests, the row is the query's.
  MaskRuns RunsOf(int64_t query, int64_t begin, int64_t end) const;

 private:
  absl::Span<const int64_t> tests_;
};

}  // namespace shapeproof
