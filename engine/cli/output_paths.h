#pragma once

#include "absl/status/status.h"
#include "engine/cli/arguments.h"

namespace shapeproof {

// An error if an output would take the place of a file that the call reads, or of another output.
absl::Status CheckOutputPaths(const Arguments& arguments);

}  // namespace shapeproof
