#pragma once

#include <unordered_map>

#include "solver/expr.h"

namespace shapeproof {

// The values remainder + k * modulus. A modulus of 0 is the one value `remainder`.
struct Congruence {
  Wide modulus = 1;
  Wide remainder = 0;
};

// Intervals and congruences of expressions, under the facts that it was told. A condition's
// interval is 1..1 when it must hold and 0..0 when it cannot.
class Ranges {
 public:
  void Assume(const Cond& fact);

  Interval Of(const Expr& expr);
  Congruence CongruenceOf(const Expr& expr);
  // From the node's parts, without the range that is stored in it.
  Interval Derive(const ExprNode& node);

 private:
  void Bound(const Expr& expr, Interval interval);
  void LearnCongruences(const Expr& zero);
  Interval DeriveSum(const ExprNode& sum);
  Interval Relax(const ExprNode& sum);
  Interval DeriveZero(const Expr& operand);
  Interval Remainder(const Expr& dividend, Wide divisor);

  std::unordered_map<const ExprNode*, Interval> bounds_;
  std::unordered_map<const ExprNode*, Congruence> congruences_;
  std::unordered_map<const ExprNode*, Interval> cache_;
};

}  // namespace shapeproof
