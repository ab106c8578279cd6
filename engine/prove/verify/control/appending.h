#pragma once

// Sequences to which a Loop appends tensors of varying size, such as frames for each phoneme.

#include "engine/prove/verify/control/control_node.h"

namespace shapeproof {

// For the carried value at that place, just after a visit to the body. Empty unless it starts
// empty, and each iteration adds one tensor, with one axis that varies.
std::optional<DataLineage::Pieces> AppendedPieces(ControlNode& at, size_t place,
                                                  const Expr& iteration);

}  // namespace shapeproof
