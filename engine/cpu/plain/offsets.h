#pragma once

#include "engine/cpu/plain/plain.h"

namespace shapeproof {

PlainKernels OffsetKernels();

}  // namespace shapeproof
