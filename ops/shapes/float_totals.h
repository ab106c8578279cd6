// The ranges of float totals, such as a length that is a sum of durations.
#pragma once

#include <string>

#include "ops/lang/datum.h"

namespace shapeproof {

// For a Reduce operator or CumSum on a float tensor. `axes` are sorted and not negative.
Contents FloatTotals(const std::string& op, const TensorInfo& x, const Ints& axes);

}  // namespace shapeproof
