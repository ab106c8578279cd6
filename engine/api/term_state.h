#pragma once

#include <shapeproof/term.hpp>
#include <vector>

#include "engine/api/access.h"
#include "ops/lang/term.h"

namespace shapeproof {

// What a public term evaluates to. The interpreter trusts its rules, so users' are checked first.
enum class Sort : uint8_t {
  kInteger,
  kCondition,
  kElementCondition,  // A condition with AllWithin in it.
  kList,
  kDType,
  kString,
  kTensor,
  kForKernel,  // An attribute that constraints cannot read.
};

struct api::Term::State {
  shapeproof::Term term;
  Sort sort;
};

inline api::Term Publish(const Term& term, Sort sort) {
  return Access::Make<api::Term>(term, sort);
}
inline Sort SortOf(const api::Term& term) { return Access::StateOf(term).sort; }
// Throws unless the term is of that sort. A condition on dims will do for one on elements.
const Term& Unwrap(const api::Term& term, Sort sort);

// A Dim is a variable whose one argument is its range, as --dim spells it.
std::vector<Term> DimsIn(const Term& term);

}  // namespace shapeproof
