#pragma once

#include "engine/prove/verify/analysis.h"
#include "solver/z3_backend.h"

namespace shapeproof {

// The contract as a person would write it. Z3 confirms that each step changes nothing over the
// domain, or, where the result is marked inexact, that it rules out no shape that works.
Contract Shorten(const Contract& raw, const Domain& domain, Z3Backend& z3);

}  // namespace shapeproof
