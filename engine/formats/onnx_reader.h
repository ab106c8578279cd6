#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"

namespace shapeproof {

inline constexpr int kOldestOnnxOpset = 7;

// Reads a model without touching its large weights: the file stays mapped for as long as the graph
// or a tensor loaded from it lives. Constant nodes, and inputs that have an initializer, become
// constant values. The message of an error starts with `path`.
absl::StatusOr<Graph> ReadOnnx(const std::string& path);

}  // namespace shapeproof
