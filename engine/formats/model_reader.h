#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "engine/formats/mlir/tosa_reader.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// By its name or its first bytes. Any other file, even one that cannot be read, is taken for ONNX.
bool IsMlirFile(const std::string& path);

absl::StatusOr<TosaGraph> ReadTosaFile(const std::string& path, const TosaOptions& options);

// kInvalidArgument if there are options.
absl::Status RefuseTosaOptions(const TosaOptions& options);

bool IsTosa(const Graph& graph);

}  // namespace shapeproof
