#pragma once

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "solver/journal.h"
#include "solver/smtlib.h"

namespace shapeproof {

template <typename... Operands>
std::string SmtCall(const char* function, const Operands&... operands) {
  return absl::StrCat("(", function, absl::StrCat(" ", operands)..., ")");
}

// What the step claims, in SMT-LIB 2, with its operation applied by the solver and not by us.
// Empty if a formula in it is too large to have been kept.
std::optional<std::string> SmtTerm(const ProofStep& step, SmtLibTerms& terms);

// For people: "min(seq, 8) gives seq".
std::string ToString(const ProofStep& step);

}  // namespace shapeproof
