#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/formats/model_file.h"
#include "engine/formats/onnx/external_data.h"
#include "engine/formats/onnx/sources.h"
#include "engine/graph/graph.h"

namespace shapeproof {

inline constexpr int kOldestOnnxOpset = 7;

// Reads a model without its large weights, which are fetched from their files when they are loaded.
// Constant nodes, and inputs that have an initializer, become constant values, and calls of the
// model's own functions are inlined. The message of an error starts with `path`.
absl::StatusOr<Graph> ReadOnnx(const std::string& path);

// A graph, and where in its file it came from.
struct OnnxGraph {
  // The model's entry for the key, or "".
  absl::StatusOr<std::string> Metadata(std::string_view key) const;
  bool HasCalls() const;

  Graph graph;
  std::shared_ptr<const ModelFile> file;
  OnnxSources sources;
  ExternalData data;
};

// As ReadOnnx. Its file is an outline.
absl::StatusOr<OnnxGraph> ReadOnnxLazily(const std::string& path);
// Reads the whole file, for those who rewrite it or outlive it. External data stays where it is.
absl::StatusOr<OnnxGraph> ReadOnnxFile(const std::string& path);
// Reads `bytes` as if the file at `path` held them, so that external data is found beside it.
absl::StatusOr<OnnxGraph> ReadOnnxBytes(std::string_view bytes, const std::string& path);

}  // namespace shapeproof
