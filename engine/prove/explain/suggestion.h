#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// Flags that admit the model's normal use, and under which it is proved or, failing that, no longer
// refuted. They are guessed, and then the graph is verified with them. `shapes` are for --shape.
std::optional<Suggestion> Suggest(const Inquiry& inquiry, const Dataflow& dataflow,
                                  const std::vector<std::string>& shapes);

}  // namespace shapeproof
