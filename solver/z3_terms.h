#pragma once

#include <z3++.h>

#include <map>

#include "solver/expr.h"

namespace shapeproof {

// Translates expressions to Z3's integer arithmetic. Like z3++.h, it throws z3::exception.
class Z3Terms {
 public:
  explicit Z3Terms(z3::context& context) : context_(context) {}

  // Neither takes an overflow.
  z3::expr Number(const Expr& expr);
  z3::expr Truth(const Cond& condition);
  z3::expr InRange(const ExprNode* symbol);

 private:
  z3::expr Translated(const ExprNode& node);
  z3::expr Translate(const ExprNode& node);
  z3::expr Division(const ExprNode& node);

  z3::context& context_;
  // By id, never by address: Z3 numbers new terms by the order in which old ones were freed, and
  // its search follows those numbers.
  std::map<int, z3::expr> cache_;
};

}  // namespace shapeproof
