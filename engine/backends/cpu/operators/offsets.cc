// The sizes that the offsets of a ragged tensor decide.

#include "engine/backends/cpu/operators/cpu_kernel.h"

namespace shapeproof {
namespace {

// The offsets have been checked.
absl::StatusOr<int64_t> MeasureOffsets(const CpuCall& c) {
  const int64_t* offsets = Elements<int64_t>(c.In(0));
  const int64_t count = c.In(0).shape[0] - 1;
  if (c.Flag("last")) return offsets[count];
  int64_t longest = 0;
  for (int64_t i = 0; i < count; ++i) longest = std::max(longest, offsets[i + 1] - offsets[i]);
  return longest;
}

// The size is all there is to the output.
absl::Status WriteNothing(const CpuCall& /*c*/) { return absl::OkStatus(); }

}  // namespace

CpuKernels OffsetKernels() {
  return {{"shapeproof.packed.MeasureOffsets", WriteNothing, TakesReals, MeasureOffsets}};
}

}  // namespace shapeproof
