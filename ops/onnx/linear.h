#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

// Requires what a matrix product asks of the shapes `a` and `b`, and returns the result's.
Term ProductShape(Rule& rule, const Term& a, const Term& b);

}  // namespace shapeproof::onnx
