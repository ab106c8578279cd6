#pragma once

#include "engine/explain/failing_inputs.h"
#include "engine/report/report.h"

namespace shapeproof {

// As FindFailingInputs, where a run on the CPU confirms what the rules alone cannot.
absl::StatusOr<FailingInputs> FindCounterexample(const Report& report, const DomainFlags& flags,
                                                 Z3Backend& z3);

}  // namespace shapeproof
