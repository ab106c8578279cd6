#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/verify/analysis.h"
#include "solver/prover.h"

namespace shapeproof {

struct Decision {
  Outcome outcome = Outcome::kUnknown;
  // For kRefuted: the least values of the input dims at which the condition fails.
  Assignment model = {};
  // For kRefuted: no allowed input gets past this condition.
  bool always = false;
};

// Decides obligations in the order in which they would be checked. Each one that is not proved is
// then assumed, because a run stops there otherwise; so one fault gives one finding.
class Judge {
 public:
  Judge(const Domain& domain, Z3Backend& z3);

  // Whether the domain has any input at all. kRefuted means that it has.
  Answer::Kind ProveEmpty() { return prover_.Prove(false).kind; }

  // Declares a symbol that stands for something known only at run time. If it is not
  // `from_contents`, the input dims decide it, in a way that is not followed.
  void AddHidden(const ExprNode* symbol, bool from_contents);
  bool DependsOnContents(const Expr& expr) const;

  Decision Decide(const Cond& condition);

  Prover& prover() { return prover_; }
  const Contract& contract() const { return contract_; }
  void MarkInexact() { contract_.exact = false; }

 private:
  Decision DecideOnDims(const Cond& condition, const Answer& answer);
  Decision DecideOnHidden(const Cond& condition);

  Prover prover_;
  Expr size_;  // The sum of the input dims, which counterexamples keep least.
  std::vector<const ExprNode*> hidden_;
  std::unordered_map<const ExprNode*, bool> from_contents_;
  bool some_shape_has_no_contents_ = false;
  Contract contract_;
};

}  // namespace shapeproof
