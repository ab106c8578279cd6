#pragma once

#include <vector>

#include "engine/compile/program.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// What a program asks of the input dims before its first step.
struct Preconditions {
  struct Check {
    const Node* node;
    const Obligation* obligation;
  };
  struct Size {
    const Node* node;
    const TensorInfo* type;
  };

  std::vector<Check> checks;  // In the graph's order.
  // Tensors that must not be too large, even if they are never made: proofs rely on that.
  std::vector<Size> sizes;
};

// A symbol for a size that contents decide, and the axis of a kConcrete step's output that shows
// it.
struct FoundSize {
  const ExprNode* symbol;
  ValueId value;
  size_t axis;
  // If set, the symbol is element number `axis` of this input of that step, of i32 or i64.
  ValueId elements = kNoValue;
};

struct Lowered {
  Program program;
  Preconditions preconditions;
  int checks_skipped = 0;
  // How many of the graph's nodes the proof's types and checks can be used for.
  size_t tracked_nodes = 0;
  std::vector<FoundSize> found_sizes = {};  // In the order in which a run finds them.
  // By ValueId: the dims and the sizes found so far give the shape that it has in the analysis.
  std::vector<bool> shaped = {};
};

// For the inputs that the proof covers.
Lowered LowerWithProof(const Graph& graph, const Analysis& analysis);
// Turns into data-dependent steps the kConcrete ones that are formulas once earlier sizes have been
// found.
void LowerDataDependentSteps(const Graph& graph, const Analysis& analysis, Lowered& lowered);
// For any input: each node is a kConcrete step, and only dtypes come from the analysis.
Lowered LowerWithoutProof(const Graph& graph, const Analysis& analysis);

}  // namespace shapeproof
