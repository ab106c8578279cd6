#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/verifier.h"

namespace shapeproof {

// A graph with no ragged tensor, and its own proof.
struct PackedGraph {
  Graph graph;
  Analysis analysis;
};

// Whether a node at any depth is of the ragged domain.
bool HasRaggedNodes(const Graph& graph);

// What a session runs in place of a graph with ragged tensors: the same work on packed values and
// offsets, with the checks that are not proved. Its errors name the same nodes and constraints.
// A ragged output `y` becomes two, `y` and `y.offsets`. Null if nothing is ragged.
//
// `options` are those that gave `analysis`.
absl::StatusOr<std::unique_ptr<const PackedGraph>> PackRagged(const Graph& graph,
                                                              const Analysis& analysis,
                                                              const VerifyOptions& options);

}  // namespace shapeproof
