#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/mlir/syntax.h"
#include "engine/formats/model_file.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// The target is part of the graph that is read: each node has it among its attributes.
struct TosaOptions {
  // With neither of these, all profiles and extensions are on.
  std::vector<std::string> profiles = {};
  std::vector<std::string> extensions = {};
  std::string level = {};     // "8k" or "none", which is the default.
  std::string function = {};  // The only one to read. By default all are, side by side.
};

// One place where the file writes the type of a value.
struct TypeMention {
  ValueId value = kNoValue;
  mlir::Span span;
  std::string_view after_dims;
  bool is_fixed = false;  // Something that cannot follow a change relies on it.
};

struct TosaGraph {
  Graph graph;
  std::shared_ptr<const ModelFile> file;
  std::vector<std::string> functions;  // Those whose arguments are the graph's inputs.
  std::vector<TypeMention> mentions;   // Of tensors.
};

// By its name or its first bytes. Any other file, even one that cannot be read, is taken for ONNX.
bool IsMlirFile(const std::string& path);

// Reads TOSA in MLIR text. Every declared type binds, and calls are inlined. Text that is not
// well-formed MLIR is an error that starts with "path:line:column"; all else is left to the rules.
absl::StatusOr<TosaGraph> ReadTosa(std::shared_ptr<const ModelFile> file, const std::string& path,
                                   const TosaOptions& options);

}  // namespace shapeproof
