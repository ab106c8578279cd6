#pragma once

#include <optional>
#include <string>

#include "engine/prove/explain/explanation.h"
#include "solver/prover.h"

namespace shapeproof {

// What each part of an explanation starts from.
struct Inquiry {
  // The analysis that a finding came from, under --dtype.
  Inquiry Of(const Finding& finding) const;
  // The analysis with every dim at that size.
  std::optional<Analysis> ReplayAt(const DimSizes& sizes) const;
  // Assumes the domain and the contract.
  Prover WorkingShapes() const;

  const Graph& graph;
  const DomainFlags& flags;
  const Analysis& analysis;
  Z3Backend& z3;
};

// Null if the finding has no formula.
const Decided* RecordOf(const Analysis& analysis, const Finding& finding);

// Whether the default range is all that bounds it from above.
bool EndsByDefault(const InputDim& dim);

Wide Total(const DimSizes& sizes);
// The constraint with that id in the node's rule. Null if there is none.
const Constraint* ConstraintOf(const Node& node, const std::string& id);

}  // namespace shapeproof
