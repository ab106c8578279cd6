#pragma once

#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// The findings, one for each cause, with `finding` and `repeats` filled in.
std::vector<Diagnostic> GroupByCause(const Inquiry& inquiry, const Dataflow& dataflow);

}  // namespace shapeproof
