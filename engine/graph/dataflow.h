#pragma once

#include <vector>

#include "engine/graph/graph.h"

namespace shapeproof {

// Which node makes each value, at any depth.
class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  // Null for a constant, and for an input of the graph or of a body.
  const Node* Producer(ValueId id) const { return producers_[id]; }
  const std::vector<const Node*>& producers() const { return producers_; }
  // By ValueId: whether one of `values` is that value, or is computed from it.
  std::vector<bool> Upstream(const std::vector<ValueId>& values) const;

 private:
  std::vector<const Node*> producers_;
  std::vector<const Node*> owners_;  // For an input of a body, the node that feeds it.
};

}  // namespace shapeproof
