#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// Makes a Graph out of parts that refer to each other by name and come in any order.
class GraphBuilder {
 public:
  absl::Status AddInput(const std::string& name, DeclaredType type);
  absl::Status AddConstant(const std::string& name, StoredTensor tensor);
  // Fills in the node's inputs and outputs. The empty name is one that is left out.
  absl::Status AddNode(Node node, const std::vector<std::string>& inputs,
                       const std::vector<std::string>& outputs);
  void AddOutput(const std::string& name);

  // Records a claim about a value that was already added. Claims about graph inputs and unknown
  // names are dropped, and what `type` leaves open keeps its earlier claim.
  void Annotate(const std::string& name, DeclaredType type);

  bool IsConstant(const std::string& name) const;

  // Sorts the nodes, keeping their order where it is already right. An error if a value is used
  // but never defined, or the nodes form a cycle.
  absl::StatusOr<Graph> Build() &&;

 private:
  enum class Origin { kUndefined, kInput, kConstant, kNode };

  ValueId Mention(const std::string& name);
  absl::StatusOr<ValueId> Define(const std::string& name, Origin origin);
  absl::Status CheckAllDefined() const;

  Graph graph_;
  std::vector<Origin> origins_;  // By ValueId.
  std::unordered_map<std::string, ValueId> ids_;
};

}  // namespace shapeproof
