#pragma once

#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/formats/onnx/reader.h"

namespace shapeproof {

// A graph, arranged as its file will be.
struct OnnxLayout {
  // The calls and the Constant nodes of the source are nodes again, each with a source but no op.
  // Values and nodes have the names to write.
  Graph graph;
  std::map<SourceId, std::vector<ValueId>> initializers;  // By graph.
  // For each graph of the source outside functions, the values that its names stood for.
  std::map<SourceId, std::unordered_map<std::string_view, ValueId>> old_names;
};

// The arguments are those of ExportOnnx. Malformed wire data throws protozero::exception.
OnnxLayout LayOutOnnx(Graph graph, const OnnxGraph& source, bool inline_calls);

}  // namespace shapeproof
