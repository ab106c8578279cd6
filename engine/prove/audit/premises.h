#pragma once

#include <optional>
#include <string>

#include "solver/journal.h"
#include "solver/smtlib.h"

namespace shapeproof {

// An easier claim, from which the step's follows by a law of arithmetic that cvc5 is slow to find.
// It may rely on the steps before. Empty if there is none. That it is false shows nothing.
std::optional<std::string> PremisesOf(const ProofStep& step, SmtLibTerms& terms);

}  // namespace shapeproof
