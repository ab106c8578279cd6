// Conditions on float attributes. Each holds of one that is left out, or is not finite.
#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

Term IsPositive(const Term& attribute);
Term IsNotNegative(const Term& attribute);
Term AreInOrder(const Term& low, const Term& high);

}  // namespace shapeproof::onnx
