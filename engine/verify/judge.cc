#include "engine/verify/judge.h"

#include <algorithm>

namespace shapeproof {

Judge::Judge(const Domain& domain, Z3Backend& z3) : prover_(z3), size_(domain.TotalSize()) {
  for (const Cond& fact : domain.facts) prover_.Assume(fact);
}

void Judge::AddHidden(const ExprNode* symbol, bool from_contents) {
  hidden_.push_back(symbol);
  from_contents_[symbol] = from_contents;
}

bool Judge::DependsOnContents(const Expr& expr) const {
  return std::any_of(expr.symbols().begin(), expr.symbols().end(), [&](const ExprNode* symbol) {
    const auto hidden = from_contents_.find(symbol);
    return hidden != from_contents_.end() && hidden->second;
  });
}

Decision Judge::Decide(const Cond& condition) {
  const Answer answer = prover_.Prove(condition);
  if (answer.kind == Answer::Kind::kProved) return {Outcome::kProved};
  const std::vector<const ExprNode*>& symbols = condition.expr().symbols();
  const bool hidden = std::any_of(symbols.begin(), symbols.end(), [&](const ExprNode* symbol) {
    return from_contents_.contains(symbol);
  });
  return hidden ? DecideOnHidden(condition) : DecideOnDims(condition, answer);
}

Decision Judge::DecideOnDims(const Cond& condition, const Answer& answer) {
  Decision decision;
  if (condition.expr().overflowed()) {
    MarkInexact();
    return decision;
  }
  if (answer.kind == Answer::Kind::kRefuted) {
    decision = {Outcome::kRefuted, prover_.Minimize(size_, !condition, answer.model)};
  }
  contract_.conditions.push_back(condition);
  prover_.Assume(condition);
  decision.always = condition.IsFalse() || ProveEmpty() == Answer::Kind::kProved;
  if (decision.always) decision.outcome = Outcome::kRefuted;
  return decision;
}

// A run-time check is all that is needed only if, at every shape, some contents would pass it.
Decision Judge::DecideOnHidden(const Cond& condition) {
  const Answer reached = prover_.Prove(false);
  Prover before = prover_;
  prover_.Assume(condition);
  const Answer possible = some_shape_has_no_contents_ ? Answer{Answer::Kind::kProved}
                                                      : prover_.ProveSatisfiable(hidden_);
  if (possible.kind == Answer::Kind::kProved && !some_shape_has_no_contents_) {
    if (DependsOnContents(condition.expr())) return {Outcome::kRuntime};
  }
  MarkInexact();
  if (ProveEmpty() == Answer::Kind::kProved) {
    contract_.conditions.emplace_back(false);
    return {Outcome::kRefuted, before.Minimize(size_, true, reached.model), true};
  }
  if (possible.kind == Answer::Kind::kRefuted) {
    some_shape_has_no_contents_ = true;
    return {Outcome::kRefuted, possible.model};
  }
  const bool checked = some_shape_has_no_contents_ && DependsOnContents(condition.expr());
  return {checked ? Outcome::kRuntime : Outcome::kUnknown};
}

}  // namespace shapeproof
