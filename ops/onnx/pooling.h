#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

// The rule of a pool whose window slides over its first input. Returns the output's shape.
Term SlidingPool(Rule& rule, TypeSet types, bool dilated, bool has_ceil_mode,
                 const Term& channels_last = false);

}  // namespace shapeproof::onnx
