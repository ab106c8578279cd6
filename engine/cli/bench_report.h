#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/cli/arguments.h"
#include "engine/runtime/session.h"

namespace shapeproof {

// Times runs into `result`, and returns what `bench` prints.
absl::StatusOr<std::string> BenchReport(Session& session, const std::vector<NamedTensor>& inputs,
                                        const Arguments& arguments, RunResult& result);

}  // namespace shapeproof
