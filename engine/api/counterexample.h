#pragma once

#include "engine/prove/explain/failing_inputs.h"

namespace shapeproof {

// As FindFailingInputs, where a run on the CPU confirms what the rules alone cannot.
absl::StatusOr<FailingInputs> FindCounterexample(const Graph& graph, const DomainFlags& flags,
                                                 const Analysis& analysis,
                                                 const Explanation& explanation, Z3Backend& z3);

}  // namespace shapeproof
