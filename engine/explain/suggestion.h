#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/explain/inquiry.h"
#include "engine/graph/dataflow.h"

namespace shapeproof {

// Flags under which the graph is proved. They are guessed, and then the graph is verified with
// them.
std::optional<std::vector<std::string>> Suggest(const Inquiry& inquiry, const Dataflow& dataflow);

}  // namespace shapeproof
