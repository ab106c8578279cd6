#pragma once

#include <vector>

#include "solver/z3_backend.h"

namespace shapeproof {

// Branch and prune: splits the symbols' ranges until, in each box, a condition is false throughout
// or all are true. That settles most questions about a few dims in microseconds, where Z3 takes
// milliseconds to start. It gives up after a small fixed amount of work. A model lies near 0.
SatResult SearchBoxes(const std::vector<Cond>& conditions);

}  // namespace shapeproof
