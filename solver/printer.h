#pragma once

#include <string>

#include "solver/expr.h"

namespace shapeproof {

// In the language that ParseExpr and ParseCond read.
std::string ToString(const Expr& expr);
std::string ToString(const Cond& condition);

// In backticks unless it is an identifier. A backtick inside is doubled.
std::string QuoteName(const std::string& name);

}  // namespace shapeproof
