// Einstein summation. Lists have one entry for each axis of each operand, in order.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "ops/lang/datum.h"

namespace shapeproof {

// Empty if the equation is well formed and fits the operands' ranks. The rest assume that it is.
absl::StatusOr<std::string> EinsumFault(const std::string& equation, const Tensors& operands);

Exprs EinsumDims(const std::string& equation, const Tensors& operands);
// The subscript of one entry.
std::string EinsumLabel(const std::string& equation, const Tensors& operands, int64_t entry);
// The dim of the first axis of the same operand that has the same subscript.
Exprs EinsumDiagonals(const std::string& equation, const Tensors& operands);
// What the earlier axes with the same subscript broadcast to.
Exprs EinsumEarlierDims(const std::string& equation, const Tensors& operands);
// A number for the subscript of each entry, and then of each axis of the output.
Exprs EinsumLabels(const std::string& equation, const Tensors& operands);
Exprs EinsumShape(const std::string& equation, const Tensors& operands);

}  // namespace shapeproof
