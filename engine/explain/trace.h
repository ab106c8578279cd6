#pragma once

#include <vector>

#include "engine/explain/inquiry.h"
#include "engine/graph/dataflow.h"

namespace shapeproof {

// For each operand that a finding is about, how it came to be that way.
std::vector<Trace> TracesOf(const Inquiry& inquiry, const Dataflow& dataflow,
                            const Finding& finding);

}  // namespace shapeproof
