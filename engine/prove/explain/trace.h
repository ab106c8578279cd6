#pragma once

#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// For each operand that a finding is about, how it came to be that way.
std::vector<Trace> TracesOf(const Inquiry& inquiry, const Dataflow& dataflow,
                            const Finding& finding);

}  // namespace shapeproof
