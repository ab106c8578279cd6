#pragma once

#include "engine/backends/device.h"
#include "engine/backends/portable/layout.h"
#include "engine/backends/portable/movement.h"

namespace shapeproof {

// Where the elements of a fused step's operand lie. See fused_steps.h.
struct StridedOperand {
  static StridedOperand Of(const KernelCall& call, size_t operand);

  int64_t offset;
  Shape dims;
  Strides strides;
};

CopyFunctor DescribeStridedCopy(const KernelCall& call);

}  // namespace shapeproof
