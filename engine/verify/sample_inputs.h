#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "engine/verify/analysis.h"

namespace shapeproof {

// Inputs at the smallest shape that meets the contract, filled with the allowed value nearest 0.
absl::StatusOr<std::vector<NamedTensor>> SampleInputs(const Graph& graph, const Analysis& analysis);

}  // namespace shapeproof
