#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/prove/verify/collected_constraints.h"
#include "solver/prover.h"

namespace shapeproof {

struct ValueRanges {
  std::vector<Interval> ranges;  // One for each of the collection's open ranges.
  // For each: whether no greater value works, whatever the dims and the other inputs.
  std::vector<bool> ends_at_a_limit;
  std::vector<Cond> on_dims;  // What the dims must meet as well.
};

// Ranges that meet every demand that was collected, and cannot be made wider.
std::optional<ValueRanges> WidestRanges(const CollectedConstraints& collected, Z3Backend& z3);

// Grows all ends in turn, each within its limit, for as long as `holds` stays true.
std::vector<Interval> Widen(std::vector<Interval> ranges, const std::vector<Interval>& limits,
                            const std::function<bool(const std::vector<Interval>&)>& holds);

// A model of the prover's facts in which each open range is one value. The dims are as small as
// they can be, and then the values as close to 0.
std::optional<Assignment> LeastPoint(const CollectedConstraints& collected, Prover prover);

}  // namespace shapeproof
