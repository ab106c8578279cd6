#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

// Requires what Concat asks of its attribute and of a list of tensors, and gives the result.
// Returns the axis.
Term GiveConcatenated(Rule& rule, const Term& inputs);

}  // namespace shapeproof::onnx
