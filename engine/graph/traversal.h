#pragma once

namespace shapeproof {

// Visits each node of a Graph or a Subgraph, and after it those of its bodies.
template <typename AnyGraph, typename Visit>
void ForEachNode(AnyGraph& graph, const Visit& visit) {
  for (auto& node : graph.nodes) {
    visit(node);
    for (auto& [attribute, body] : node.bodies) ForEachNode(body, visit);
  }
}

}  // namespace shapeproof
