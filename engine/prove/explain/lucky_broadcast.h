#pragma once

#include <vector>

#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// Warnings for working shapes that pass only because a size which varies happens to be 1. The
// model runs there, but seldom computes what its author meant.
std::vector<Diagnostic> LuckyBroadcasts(const Inquiry& inquiry);

}  // namespace shapeproof
