#pragma once

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/widening.h"

namespace shapeproof {

// For com.microsoft's FusedConv and FusedGemm: the kernel that `create` has for the standard
// operator `op`, and then the addend and the activation, in place.
KernelOr CreateActivated(const CpuContext& cpu, const KernelRequest& request, const char* op,
                         const KernelFactory& create);

}  // namespace shapeproof
