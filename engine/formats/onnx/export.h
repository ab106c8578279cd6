#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// The bytes of a model that ReadOnnx reads as this graph. The values' names must all differ, and
// the standard operators be at `opset`. Of each origin, the file and the line are kept.
absl::StatusOr<std::string> ExportOnnx(const Graph& graph, int opset);

}  // namespace shapeproof
