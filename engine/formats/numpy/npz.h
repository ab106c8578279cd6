#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ops/types/tensor.h"

namespace shapeproof {

// Reads what numpy.savez and numpy.savez_compressed write, in the order of the file. The message of
// an error starts with `path`.
absl::StatusOr<std::vector<NamedTensor>> ReadNpz(const std::string& path);

// Writes a file for numpy.load, whole or not at all.
absl::Status WriteNpz(const std::string& path, absl::Span<const NamedTensor> tensors);

}  // namespace shapeproof
