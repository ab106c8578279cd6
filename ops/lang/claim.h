#pragma once

#include <string>
#include <vector>

#include "solver/expr.h"

namespace shapeproof {

// A condition before its normal form, which would turn `seq == seq` into `true` and lose which side
// was which. Reports and SMT-LIB files show this.
struct Claim {
  enum class Kind : uint8_t { kComparison, kAll, kAny, kNot, kOther };
  struct Side {
    Expr value = 0;
    std::string term = {};  // As the rule names it. Empty for a literal.
  };

  static Claim Compare(Side left, const std::string& relation, Side right);
  static Claim Join(Kind kind, std::vector<Claim> parts);
  static Claim Other(const Cond& condition, const std::string& text = "");

  Kind kind = Kind::kOther;
  // For kComparison, the relation. For kOther, such as a test of dtypes, how it reads, if its
  // normal form does not say.
  std::string text = {};
  std::vector<Side> sides = {};
  std::vector<Claim> parts = {};
  Cond condition = true;  // For kOther.
};

std::string ToString(const Claim& claim);

}  // namespace shapeproof
