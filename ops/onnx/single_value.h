#pragma once

#include "ops/lang/term.h"

namespace shapeproof::onnx {

// Where the specification asks for a scalar, exporters also write the shape [1].
inline Term IsSingleValue(const Term& tensor) {
  return tensor.rank() == 0 || tensor.shape() == List({1});
}

}  // namespace shapeproof::onnx
