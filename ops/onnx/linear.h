#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

// Requires what a matrix product asks of the shapes `a` and `b`, and returns the result's.
Term ProductShape(Rule& rule, const Term& a, const Term& b);
// The same for Gemm, whose tensors `a` and `b` its attributes may transpose.
Term GemmShape(Rule& rule, int opset, const Term& a, const Term& b, const Term& c);

void Gemm(Rule& rule, int opset);

}  // namespace shapeproof::onnx
