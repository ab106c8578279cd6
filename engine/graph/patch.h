#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// Changes to a graph, which are collected and then applied at once. The graph itself stays as it
// is, so an analysis of it holds throughout. Each value keeps its id, and each node its place.
//
// Nodes and shunts go to a cursor, in the main graph or in any body. At first it is before all
// nodes. A new node taps a value of the graph by naming its id, if the value is in scope there.
class GraphPatch {
 public:
  struct Ports {
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
  };

  // Each Node and Subgraph that is passed later must be a part of this very `graph`.
  explicit GraphPatch(const Graph& graph);
  GraphPatch(const GraphPatch&) = delete;
  GraphPatch& operator=(const GraphPatch&) = delete;

  // What was added at that place earlier comes first.
  void MoveBefore(const Node& node) { cursor_ = &nodes_[&node].before; }
  void MoveAfter(const Node& node) { cursor_ = &nodes_[&node].after; }
  void MoveToEnd(const Subgraph& graph) { cursor_ = &graphs_[&graph].after; }

  const Value& value(ValueId id) const { return values_[id]; }
  // It must become the output of a node, or the input of a graph. Names may repeat.
  ValueId AddValue(std::string name);
  // It is in scope everywhere.
  ValueId AddConstant(std::string name, StoredTensor tensor);
  void Declare(ValueId id, DeclaredType type);

  // Its outputs are new values, or those of a node that is removed. It has no source, even if it is
  // a copy. The reference lasts until the next node or shunt is added.
  Node& AddNode(Node node);
  // From the cursor to the end of its graph, every node that would read `from` reads `to`, in
  // bodies too. An output of the graph stays: if nothing makes it, an Identity of `to` does.
  void Shunt(ValueId from, ValueId to) { cursor_->emplace_back(std::pair(from, to)); }
  void Remove(const Node& node) { nodes_[&node].is_removed = true; }
  // Takes out a constant, or a value that a graph or a node with bodies takes or gives.
  void Erase(ValueId id);
  // For editing, such as to have a loop carry one more value.
  Ports& PortsOf(const Node& node) { return nodes_[&node].PortsFrom(node); }
  Ports& PortsOf(const Subgraph& graph) { return graphs_[&graph].PortsFrom(graph); }

  // kInternal if a value would be made twice, or be read where it is not in scope. One that nothing
  // makes any more is left blank.
  absl::StatusOr<Graph> Apply() &&;

 private:
  using Step = std::variant<Node, std::pair<ValueId, ValueId>>;
  using Shunts = std::map<ValueId, ValueId>;
  enum class State : uint8_t { kUnmade, kInScope, kOutOfScope };

  // Of a node or a graph.
  struct Edits {
    template <typename Part>
    Ports& PortsFrom(const Part& part) {
      return ports ? *ports : ports.emplace(Ports{part.inputs, part.outputs});
    }

    std::vector<Step> before;
    std::vector<Step> after;
    std::optional<Ports> ports;
    bool is_removed = false;
  };

  absl::StatusOr<Subgraph> Rebuild(const Subgraph& graph, Shunts shunts);
  absl::Status Run(const std::vector<Step>& steps, Shunts& shunts, Subgraph& rebuilt);
  absl::Status Append(const Node& node, Ports ports, const Shunts& shunts, Subgraph& rebuilt);
  absl::Status Make(const std::vector<ValueId>& ids);
  Ports WithoutErased(Ports ports) const;

  const Graph& graph_;
  std::vector<Value> values_;
  std::map<const Node*, Edits> nodes_;
  std::map<const Subgraph*, Edits> graphs_;
  std::set<ValueId> erased_;
  std::vector<Step>* cursor_;
  std::vector<State> states_;  // By ValueId, while it is applied.
};

}  // namespace shapeproof
