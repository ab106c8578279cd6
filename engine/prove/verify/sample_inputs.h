#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// The value nearest to `wanted` that an integral input's elements may take.
Wide AllowedInteger(const InputSpec& input, Wide wanted);
// Each element is the allowed value nearest to `wanted`. Floats of under 16 bits get zero bits.
absl::StatusOr<Tensor> FilledInput(const InputSpec& input, const Shape& shape, Wide wanted);

// Inputs at the smallest shape that meets the contract, filled with the allowed value nearest 0.
absl::StatusOr<std::vector<NamedTensor>> SampleInputs(const Graph& graph, const Analysis& analysis);

}  // namespace shapeproof
