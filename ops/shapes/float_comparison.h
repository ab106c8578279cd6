// Comparisons of floats that are tracked exactly, such as a loop's counter with its limit.
#pragma once

#include <optional>
#include <string>

#include "ops/lang/datum.h"

namespace shapeproof {

// Empty unless `op` compares two tensors whose elements are all known.
std::optional<Contents> ComparedFloats(const std::string& op, const Tensors& inputs);

}  // namespace shapeproof
