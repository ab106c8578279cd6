// Warnings for empty operands that the specification allows and ONNX Runtime mishandles.
#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

// Where `applies` holds, ONNX Runtime fails or goes wrong if one of `sizes` is 0.
void AdviseNonEmpty(Rule& rule, const Term& sizes, const Term& applies = true);
void AdviseOnEmptyReduction(Rule& rule, const Term& data, const Term& axes);
// For the shapes of a matrix product's operands.
void AdviseOnEmptyBatch(Rule& rule, const Term& a, const Term& b);

}  // namespace shapeproof::onnx
