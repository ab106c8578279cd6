#pragma once

// Warnings of graphs that run, but seldom compute what their authors meant. Each kind is guessed
// from shapes alone, and has a file of its own.

#include <string>
#include <vector>

#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

std::vector<Diagnostic> SilentFaults(const Inquiry& inquiry);

// What the search for each kind works on.
struct FaultSearch {
  // Null if the value is left out, or its rank is not known.
  const Exprs* ShapeOf(ValueId id) const;
  // A node whose message is that of an earlier one counts as a repeat.
  void Warn(const Node& node, const char* constraint, std::string message);

  const Inquiry& inquiry;
  std::vector<const Node*> nodes = {};  // At any depth, each after those that make its inputs.
  std::vector<Diagnostic> warnings = {};
};

// A column and a row of one dynamic dim that broadcast to a square.
void FindAccidentalSquares(FaultSearch& search);
// A Reshape that has a number where the batch was, and whose -1 takes the batch in.
void FindSwallowedBatches(FaultSearch& search);

}  // namespace shapeproof
