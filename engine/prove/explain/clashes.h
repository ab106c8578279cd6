#pragma once

#include <string>
#include <vector>

#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// For an invalid graph: an unsat core of the flags and earlier constraints that leave its last
// obligation no way to hold. Empty if it needs none of them to fail.
std::vector<std::string> Clashes(const Inquiry& inquiry);

// The obligation that no input gets past. Null unless the graph is invalid.
const Decided* FatalObligation(const Analysis& analysis);

}  // namespace shapeproof
