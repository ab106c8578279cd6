#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

// Requires what a convolution asks of its attributes and of these shapes, and returns the result's.
Term ConvolutionShape(Rule& rule, const Term& x, const Term& w, const Term& channels_last = false);

void Conv(Rule& rule, int opset);

}  // namespace shapeproof::onnx
