#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace shapeproof {

// Not initialised, aligned to a cache line, and never null.
absl::StatusOr<std::shared_ptr<void>> AllocateAligned(size_t bytes);
absl::StatusOr<std::shared_ptr<float>> AllocateFloats(absl::Span<const int64_t> shape);

}  // namespace shapeproof
