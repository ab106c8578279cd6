#pragma once

#include "engine/prove/explain/failing_inputs.h"
#include "engine/prove/report/report.h"

namespace shapeproof {

// As FindFailingInputs, where a run on the CPU confirms what the rules alone cannot.
absl::StatusOr<FailingInputs> FindCounterexample(const Report& report, const DomainFlags& flags,
                                                 Z3Backend& z3);

}  // namespace shapeproof
