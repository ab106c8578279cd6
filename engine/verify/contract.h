#pragma once

#include <vector>

#include "engine/verify/domain.h"
#include "solver/z3_backend.h"

namespace shapeproof {

// Conditions that equal `conditions` all over the domain, as a person would write them. Those on
// one dim become its bounds and step where Z3 confirms that nothing changes.
std::vector<Cond> Shorten(const std::vector<Cond>& conditions, const Domain& domain, Z3Backend& z3);

}  // namespace shapeproof
