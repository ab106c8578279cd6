#pragma once

// Loops that the specification allows, and that ONNX Runtime refuses or runs otherwise.

#include "engine/prove/verify/control/control_node.h"

namespace shapeproof {

// Of a Loop's own condition, if it has one.
std::optional<size_t> ConditionRank(const ControlNode& at);
void WarnOfControls(ControlNode& at);
void WarnOfEmptyStack(ControlNode& at, ValueId each, const Expr& trips);

}  // namespace shapeproof
