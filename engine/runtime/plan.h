#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"
#include "engine/verify/analysis.h"

namespace shapeproof {

// How a node runs when the proof covers the input.
enum class StepKind : uint8_t {
  // Its checks, params and output shapes are formulas of the input dims.
  kFormulas,
  // So are the outputs' elements, so no kernel runs.
  kClosedForm,
  // Something depends on tensor contents. The rule is applied to the actual tensors.
  kConcrete,
};

// What can be settled about running a graph before a device or an input is known.
struct Plan {
  std::vector<StepKind> steps;  // One for each node.

  // The rest is by ValueId.
  // The value whose memory it shares: itself, unless it is a view.
  std::vector<ValueId> owner;
  // The constant that it is, unchanged, or null.
  std::vector<const StoredTensor*> constant;
  // Whether anything reads its elements. A closed form that nothing reads is never written.
  std::vector<bool> read;
  // The buffer for a node's output. Values whose lives do not overlap share one.
  std::vector<int> buffer;
  int buffer_count = 0;
};

// An error if the graph is invalid or has an operator with no rule.
absl::StatusOr<Plan> MakePlan(const Graph& graph, const Analysis& analysis);

}  // namespace shapeproof
