#pragma once

#include <cstdint>
#include <memory>

#include "ops/types/tensor_info.h"

namespace shapeproof {

// What makes a tensor ragged: each position on `component_axis` has a length of its own on `axis`.
// The dim on `axis` is a symbol that stands for the offsets, so equal dims mean equal offsets.
struct Ragged {
  int64_t component_axis = 0;
  int64_t axis = 1;  // After `component_axis`.
  Expr total = 0;    // The sum of the lengths.
  Bounds lengths = {};
  std::shared_ptr<const Exprs> offsets = nullptr;  // Where they are known one by one.
};

}  // namespace shapeproof
