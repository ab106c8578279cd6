#pragma once

#include <string>
#include <vector>

#include "solver/smtlib.h"

namespace shapeproof {

// Terms that always hold, such as that h % 56 is 0, or 1, ... or 55, for the symbols that the
// formulas divide. Without such cases, cvc5 may search a whole range. Empty if there are none.
std::string RemainderCases(const std::vector<Expr>& formulas, SmtLibTerms& terms);

}  // namespace shapeproof
