#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "solver/expr.h"

namespace shapeproof {

using NameLookup = std::function<absl::StatusOr<Expr>(const std::string& name)>;

// Integers, names (in backticks unless identifiers), + - * / %, comparisons, && || !, min, max,
// select and parentheses, with C's precedence. Division rounds down, and comparisons chain as in
// mathematics. `and`, `or` and `not` are read as in Python.
absl::StatusOr<Expr> ParseExpr(const std::string& text, const NameLookup& lookup);
absl::StatusOr<Cond> ParseCond(const std::string& text, const NameLookup& lookup);

}  // namespace shapeproof
