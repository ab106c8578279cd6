#include "engine/graph/dataflow.h"

#include "engine/graph/traversal.h"

namespace shapeproof {

Dataflow::Dataflow(const Graph& graph)
    : producers_(graph.values.size()), owners_(graph.values.size()) {
  ForEachNode(graph, [&](const Node& node) {
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) producers_[id] = &node;
    }
    for (const auto& [name, body] : node.bodies) {
      for (const ValueId id : body.inputs) owners_[id] = &node;
    }
  });
}

std::vector<bool> Dataflow::Upstream(const std::vector<ValueId>& values) const {
  std::vector<bool> reached(producers_.size());
  std::vector<ValueId> pending = values;
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (id == kNoValue || reached[id]) continue;
    reached[id] = true;
    const Node* source = producers_[id] != nullptr ? producers_[id] : owners_[id];
    if (source == nullptr) continue;
    pending.insert(pending.end(), source->inputs.begin(), source->inputs.end());
    for (const auto& [name, body] : source->bodies) {
      pending.insert(pending.end(), body.outputs.begin(), body.outputs.end());
    }
  }
  return reached;
}

}  // namespace shapeproof
