#pragma once

#include <string>

#include "absl/status/status.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// Writes a script for each obligation that has a formula. Those that an earlier call left in the
// folder are removed, and nothing else in it is touched.
absl::Status WriteSmtFolder(const std::string& folder, const Analysis& analysis);

// Whether writing to the folder may replace or remove this file.
bool IsScriptOfSmtFolder(const std::string& folder, const std::string& path);

}  // namespace shapeproof
