#pragma once

#include <functional>
#include <unordered_map>

#include "solver/expr.h"

namespace shapeproof {

// Values for symbols.
using Assignment = std::unordered_map<const ExprNode*, Wide>;

// Rebuilds `expr` from the leaves up, putting `replace(node)` in the place of each rebuilt node.
// `done` remembers the results, and may be kept for as long as `replace` stays the same.
using RewriteCache = std::unordered_map<const ExprNode*, Expr>;
Expr Rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& replace, RewriteCache& done);

// Each replacement must lie in its symbol's range.
Expr Substitute(const Expr& expr, const ExprNode* symbol, const Expr& replacement);

}  // namespace shapeproof
