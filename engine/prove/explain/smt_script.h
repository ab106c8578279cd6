#pragma once

#include <optional>
#include <string>

#include "engine/prove/verify/analysis.h"
#include "ops/lang/claim.h"
#include "solver/smtlib.h"

namespace shapeproof {

// The obligation as its rule states it.
Claim ClaimOf(const Obligation& obligation);
// Empty if a formula in it is too large to have been kept.
std::optional<std::string> SmtTerm(const Claim& claim, SmtLibTerms& terms);

// A whole SMT-LIB 2 script that is unsat if and only if the obligation follows from its facts.
// Empty if a formula in it is too large to have been kept.
std::optional<std::string> SmtScript(const Decided& decided);

}  // namespace shapeproof
