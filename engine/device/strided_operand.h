#pragma once

#include "engine/device/device.h"
#include "engine/device/layout.h"
#include "engine/device/movement.h"

namespace shapeproof {

// Where the elements of a fused step's operand lie. See fused_steps.h.
struct StridedOperand {
  static StridedOperand Of(const KernelCall& call, size_t operand);

  int64_t offset;
  Shape dims;
  Strides strides;
};

CopyBody DescribeStridedCopy(const KernelCall& call);

}  // namespace shapeproof
