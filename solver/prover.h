#pragma once

#include <memory>
#include <unordered_set>
#include <vector>

#include "absl/time/time.h"
#include "solver/expr.h"
#include "solver/fact_index.h"
#include "solver/ranges.h"
#include "solver/rewrite.h"
#include "solver/z3_backend.h"

namespace shapeproof {

class Witnesses;

struct Answer {
  enum class Kind { kProved, kRefuted, kUnknown };
  Kind kind = Kind::kUnknown;
  // For kRefuted: values for the symbols of the goal and of all facts, at which evaluation has
  // shown every fact true and the goal false.
  Assignment model = {};
};

// Decides conditions under a growing list of facts, cheapest step first: the normal form, then
// intervals and congruences, then a search of boxes, then Z3. Facts that contradict each other
// imply anything, so ask Prove(false) after assuming something that is not known to be possible.
class Prover {
 public:
  explicit Prover(Z3Backend& z3);

  void Assume(const Cond& fact);
  // From now on Simplify uses the equalities in `fact`, which has been assumed, and tries harder.
  // That keeps formulas small where many symbols turn out to be equal.
  void Learn(const Cond& fact);
  const std::vector<Cond>& facts() const { return facts_; }

  Answer Prove(const Cond& goal) { return Decide(goal, Effort::kModel); }
  // Spares the cost of a model.
  bool Proves(const Cond& goal) {
    return Decide(goal, Effort::kFull).kind == Answer::Kind::kProved;
  }
  // A quick try at a proof. False means only that none was found.
  bool Implies(const Cond& goal);
  // Whether, wherever the facts without `quantified` hold, some values of `quantified` meet the
  // rest. The model of a refutation leaves out `quantified`.
  Answer ProveSatisfiable(const std::vector<const ExprNode*>& quantified);

  // A model of the facts and `condition` in which `cost`, which is bounded below, is as small as
  // the solver could make it. `start` is any model of them.
  Assignment Minimize(const Expr& cost, const Cond& condition, Assignment start);

  // An equal expression under the facts, without the choices that they decide.
  Expr Simplify(const Expr& expr);

 private:
  enum class Effort { kQuick, kFull, kModel };

  Answer Decide(const Cond& goal, Effort effort);
  Answer DecideLocally(const Cond& goal, bool wants_model);
  Answer DecideWithAllFacts(const Cond& goal, Effort effort);
  bool FollowsCheaply(const Cond& goal);
  std::vector<Cond> RelatedFacts(const Cond& goal) const;
  Answer Refute(std::vector<Cond> conditions, bool low_effort);
  Expr ResolveChoice(const Expr& expr);

  Z3Backend* z3_;
  std::shared_ptr<Witnesses> witnesses_;  // Copies share it.
  std::vector<Cond> facts_;
  Ranges ranges_;
  FactIndex index_;
  std::unordered_set<const ExprNode*> proved_;
  std::unordered_set<const ExprNode*> not_implied_;  // Forgotten at each new fact.
  RewriteCache simplified_;
  bool has_learnt_ = false;
  RewriteCache learnt_;
};

// The value of `expr` in `model`, where symbols that it leaves out take their least values.
std::optional<Wide> ValueIn(const Assignment& model, const Expr& expr);

}  // namespace shapeproof
