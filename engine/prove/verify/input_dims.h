#pragma once

// Which axes of the inputs are one dim, and what each dim is called.

#include <set>

#include "engine/prove/verify/domain.h"

namespace shapeproof {

// The inputs' types, once --shape, --rank and --dtype have had their say.
struct InputTypes {
  std::vector<DeclaredType> types;  // In the order of Graph::inputs.
  std::set<size_t> stated;          // The places of those whose shape --shape gave.
};

// Whether a label, such as `None`, stands for a dim with no name.
bool IsPlaceholder(const std::string& label);

// Fills in the domain's inputs and dims, but for the dims' values and ranges.
void NameInputDims(const Graph& graph, const InputTypes& inputs, const Coverage& coverage,
                   Domain& domain);

// By dim, the sizes that `coverage` has for it where the flags leave an end open.
std::vector<Interval> CoveredSizes(const Graph& graph, const Domain& domain,
                                   const Coverage& coverage);

}  // namespace shapeproof
