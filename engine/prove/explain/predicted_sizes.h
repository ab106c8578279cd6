#pragma once

#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// Whether a run-time check is about a number that a network's weights predict, such as the length
// of speech. It may be anything, whatever the ranges of the inputs.
bool ChecksAPredictedSize(const Inquiry& inquiry);

}  // namespace shapeproof
