#pragma once

#include <optional>
#include <vector>

#include "solver/expr.h"

namespace shapeproof {

// A guess at a simple form of a condition on one dim, from the sizes that meet it among the first
// few thousand: some runs of sizes, then a repeating pattern. The parts are to be joined by &&.
std::optional<std::vector<Cond>> GuessSizePattern(const Expr& dim, const Cond& condition);

}  // namespace shapeproof
