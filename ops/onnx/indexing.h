#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

// Requires that the second input indexes this axis of the first, as in Gather, and returns the
// result's shape.
Term GatheredShape(Rule& rule, const Term& axis);

}  // namespace shapeproof::onnx
