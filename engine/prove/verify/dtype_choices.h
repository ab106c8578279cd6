#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// Every combination that the --dtype flags allow; one empty choice if there are none. An input
// that is `fed` with an allowed dtype takes only that one.
absl::StatusOr<std::vector<DTypeChoice>> DTypeChoices(const Graph& graph,
                                                      const std::vector<std::string>& flags,
                                                      const DTypeChoice& fed);

// One analysis out of those of the choices, in the same order.
Analysis MergeChoices(const std::vector<DTypeChoice>& choices, std::vector<Analysis> analyses);

}  // namespace shapeproof
