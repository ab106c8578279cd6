#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

// These three hold of a scale or a zero point that is left out, and otherwise ask for the dtype.
Term IsPerTensor(const Term& tensor, const Term& dtype);
Term IsSingleOr(const Term& tensor, const Term& dtype, const Term& shape);
// One value, or one for each column of each matrix in `b`.
Term IsPerColumn(const Term& tensor, const Term& dtype, const Term& b);

// Of a tensor of bytes. Both are false if its elements are not known.
Term AreAllEqual(const Term& bytes);
Term AreAllZero(const Term& bytes);

// One scale for the tensor, for each position on an axis, or for each block of positions.
void RequireGranularity(Rule& rule, int opset, const Term& x, const Term& scale, const Term& zero);

void QLinearConv(Rule& rule, const Term& channels_last);

}  // namespace shapeproof::onnx
