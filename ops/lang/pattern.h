#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ops/lang/term.h"

namespace shapeproof {

bool IsLiteral(const Term& term, bool truth);

// In a pattern, matches any term. Wildcards of one name must match equal terms.
Term Wildcard(const char* name);

using Bindings = std::map<std::string, Term>;

std::optional<Bindings> Match(const Term& pattern, const Term& term);
// Every match in `term`, outermost first.
std::vector<Bindings> Search(const Term& pattern, const Term& term);
// Every part of `term` of that kind, innermost first.
std::vector<Term> PartsOf(const Term& term, TermKind kind);

// Folds constants, decides what literals decide, flattens && and ||, and removes negations.
Term Simplify(const Term& term);
// Terms that share a part still do afterwards, so that it is evaluated once.
Term Simplify(const Term& term, SimplifiedTerms& done);

}  // namespace shapeproof
