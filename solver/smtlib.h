#pragma once

#include <map>
#include <string>

#include "solver/expr.h"

namespace shapeproof {

// Spells expressions in SMT-LIB 2, for any solver. It shares no code with the way to Z3, so that a
// recheck tests that too.
class SmtLibTerms {
 public:
  // None may be given an overflow.
  std::string Number(const Expr& expr);
  std::string Truth(const Cond& condition);
  // a / b or a % b, rounded as ours are.
  std::string Division(const Expr& dividend, const Expr& divisor, bool remainder);
  // From now on `expr` is spelled as a symbol, of which only its range is known.
  void Abstract(const Expr& expr);

  // Declares the symbols met so far, asserts their ranges, and defines the shared terms.
  std::string Declarations() const;

 private:
  std::string Term(const ExprNode& node);
  std::string Declare(const ExprNode& node);
  std::string Spell(const ExprNode& node);

  std::map<int, std::string> terms_;  // By node id.
  std::string symbols_;
  std::string definitions_;
};

}  // namespace shapeproof
