#pragma once

// Scan outputs: the tensors that the iterations of a loop give, joined on a new first axis.

#include "engine/prove/verify/control/control_node.h"

namespace shapeproof {

// If no input gets through a loop's body, its scan outputs are empty but still need types. So the
// body is visited again as a trial.
Results VisitIterations(ControlNode& at, const Expr& iteration, const Expr& trips,
                        bool has_scan_outputs, const std::function<Results()>& visit);
// Runs inside the loop. A Loop names its body's output, which decides the sizes when there is no
// iteration.
AbstractValue Stacked(ControlNode& at, const AbstractValue& each, const Expr& iteration,
                      const Expr& trips, ValueId loop_output = kNoValue);
void DefineStacked(ControlNode& at, size_t output, AbstractValue stacked, const Expr& iteration);

}  // namespace shapeproof
