#pragma once

#include <variant>
#include <vector>

#include "engine/graph/graph.h"
#include "tests/fuzz/target.h"

namespace shapeproof::fuzz {

// Holds a graph that a reader gave to what the layers above rely on.
class GraphPromises {
 public:
  explicit GraphPromises(const Graph& graph) : graph_(graph), defined_(graph.values.size()) {}

  void Check() && {
    for (size_t id = 0; id < defined_.size(); ++id) {
      if (!graph_.values[id].constant) continue;
      defined_[id] = true;
      Load(*graph_.values[id].constant);
    }
    Walk(graph_.inputs, graph_.nodes, graph_.outputs);
  }

 private:
  static void Load(const StoredTensor& stored) {
    // A few bytes can stand for a sparse or repeated tensor of any size.
    constexpr size_t kMaxLoadedBytes = 1 << 14;
    const absl::StatusOr<size_t> bytes = ByteSize(stored.dtype, stored.shape);
    Require(bytes.ok() && stored.shape.size() <= kMaxRank, "a constant is within the limits");
    if (*bytes > kMaxLoadedBytes || !stored.load) return;
    const absl::StatusOr<Tensor> tensor = stored.load();
    Require(!tensor.ok() || (tensor->dtype == stored.dtype && tensor->shape == stored.shape),
            "a constant has the type that it declares");
  }

  void Define(const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      if (id == kNoValue) continue;
      Require(!defined_.at(id), "a value is defined once");
      defined_[id] = true;
    }
  }

  void Walk(const std::vector<ValueId>& inputs, const std::vector<Node>& nodes,
            const std::vector<ValueId>& outputs) {
    Define(inputs);
    for (const Node& node : nodes) {
      Require(!node.name.empty(), "a node has a name");
      for (const ValueId id : node.inputs) {
        Require(id == kNoValue || defined_.at(id), "a node comes after what it reads");
      }
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* tensor = std::get_if<StoredTensor>(&attribute)) Load(*tensor);
      }
      for (const auto& [name, body] : node.bodies) Walk(body.inputs, body.nodes, body.outputs);
      Define(node.outputs);
    }
    for (const ValueId id : outputs) Require(defined_.at(id), "an output is defined");
  }

  const Graph& graph_;
  std::vector<bool> defined_;
};

}  // namespace shapeproof::fuzz
