#pragma once

#include <string>
#include <vector>

#include "engine/prove/explain/explanation.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// The constraint of a finding that an audit makes.
inline constexpr const char* kContradiction = "audit.contradiction";

// What a second solver made of the obligations. The three counts add up to all of them.
struct Audit {
  int confirmed = 0;
  int undecided = 0;
  int contradicted = 0;
  std::vector<Finding> contradictions = {};
  std::string first_doubt = {};  // A sentence on why something is undecided.
};

inline bool Contradicts(const Audit* audit) {
  return audit != nullptr && !audit->contradictions.empty();
}

// Adds what the audit has to say. A contradiction makes every verdict unknown, and withdraws the
// advice that relies on the prover.
void ApplyAudit(const Audit& audit, Analysis& analysis, Explanation& explanation);

}  // namespace shapeproof
