#pragma once

#include "engine/backends/cpu/operators/cpu_kernel.h"

namespace shapeproof {

CpuKernels OffsetKernels();

}  // namespace shapeproof
