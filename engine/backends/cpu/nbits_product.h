#pragma once

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/portable/launch.h"

namespace shapeproof {

// com.microsoft's MatMulNBits on constant codes of 4 or 8 bits, which it repacks. Declines others.
KernelOr CreateNBitsProduct(const CpuContext& cpu, const KernelRequest& request);

}  // namespace shapeproof
