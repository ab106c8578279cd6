#pragma once

#include "engine/backends/cpu/operators/plain.h"

namespace shapeproof {

PlainKernels OffsetKernels();

}  // namespace shapeproof
