#pragma once

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "engine/formats/onnx/reader.h"

namespace shapeproof {

struct ExportOptions {
  // Entries that replace the model's own of their keys, or remove them.
  std::map<std::string, std::optional<std::string>> metadata = {};
  bool inline_calls = false;  // All of them.
};

// The bytes of a model that ReadOnnx reads as `graph`, which is that of `source` or a patch of it.
// What the file has and a Graph does not is kept, even unknown fields. External data stays where it
// is, for WriteOnnxCopy to see to. A new value or node whose name is taken gets a number.
//
// A call of a function stays one unless more than its operands changed. Otherwise its nodes are
// written, and so come under the model's opsets.
absl::StatusOr<std::string> ExportOnnx(const Graph& graph, const OnnxGraph& source,
                                       const ExportOptions& options = {});

// For a graph that no file was read for, with its standard operators at `opset`. Of each origin,
// the file and the line are kept.
absl::StatusOr<std::string> ExportOnnx(const Graph& graph, int opset);

}  // namespace shapeproof
