#pragma once

#include <vector>

#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// Warnings of faults that start only beyond the default range of a dim.
std::vector<Diagnostic> FarLimits(const Inquiry& inquiry);

}  // namespace shapeproof
