// Sizes after resampling, rounded in f32 as ONNX Runtime rounds them. Lists have one entry for each
// axis that is resized.
#pragma once

#include "absl/status/statusor.h"
#include "ops/lang/datum.h"

namespace shapeproof {

// These two give bounds, for scales that may not all be known: the least value for each axis, and
// then the greatest for each.

// For each scale: -1 unless it is a positive number, 0 if it is below 1, 1 at 1, and 2 above.
Exprs ScaleClasses(const TensorInfo& scales, int64_t count);
// floor(dim * scale)
Exprs ScaledSizes(const Exprs& dims, const TensorInfo& scales);

// All dims scaled alike: by the least of the ratios sizes / dims if `within`, else the greatest.
absl::StatusOr<Exprs> SizesKeepingAspect(const Ints& dims, const Ints& sizes, bool within);

}  // namespace shapeproof
