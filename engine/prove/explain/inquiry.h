#pragma once

#include <optional>
#include <string>

#include "engine/graph/dataflow.h"
#include "engine/prove/explain/explanation.h"
#include "solver/prover.h"

namespace shapeproof {

// What each part of an explanation starts from.
struct Inquiry {
  // The analysis that a finding came from, under --dtype.
  Inquiry Of(const Finding& finding) const;
  // The analysis with every dim at that size.
  std::optional<Analysis> ReplayAt(const DimSizes& sizes) const;
  // Assumes `fact`.
  Prover Assuming(const Cond& fact) const;
  // Assumes the domain and the contract.
  Prover WorkingShapes() const;

  const Graph& graph;
  const DomainFlags& flags;
  const Analysis& analysis;
  Z3Backend& z3;
  const Dataflow& dataflow;
};

// Null if the finding has no formula.
const Decided* RecordOf(const Analysis& analysis, const Finding& finding);

// The obligation that no input gets past. Null unless the graph is invalid.
const Decided* FatalObligation(const Analysis& analysis);

// Whether the default range is all that bounds it from above.
bool EndsByDefault(const InputDim& dim);

// The sum of its counterexample's dims, or 0.
Wide ExampleSize(const Finding& finding);
bool IsInBody(const Graph& graph, const Node* node);
std::string TypeAt(TensorInfo tensor, const Domain& domain, const DimSizes& sizes);
// Assumes it, if the prover's facts allow that.
bool Wish(Prover& prover, const Cond& condition);
// The constraint with that id in the node's rule. Null if there is none.
const Constraint* ConstraintOf(const Node& node, const std::string& id);

}  // namespace shapeproof
