#include "solver/prover.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "solver/box_search.h"
#include "solver/evaluator.h"
#include "solver/journal.h"
#include "solver/product_split.h"
#include "solver/witnesses.h"

namespace shapeproof {
namespace {

// With more, a question is first put to the facts around it.
constexpr size_t kFewFacts = 24;
constexpr size_t kFewFactsForZ3 = 64;
constexpr int64_t kMaxChoiceForZ3 = 24;
constexpr int64_t kMaxChoiceWhenLearning = 200;

using SymbolSet = std::unordered_set<const ExprNode*>;

bool Mentions(const Cond& condition, const SymbolSet& symbols) {
  const std::vector<const ExprNode*>& own = condition.expr().symbols();
  return std::any_of(own.begin(), own.end(),
                     [&](const ExprNode* symbol) { return symbols.contains(symbol); });
}

void NoteProof(Journal& journal, const Cond& goal, const std::vector<Cond>& facts) {
  if (!goal.IsTrue()) journal.Add(ProofStep::Op::kProve, {goal.expr()}, 1, facts);
}

}  // namespace

std::optional<Wide> ValueIn(const Assignment& model, const Expr& expr) {
  if (const auto found = model.find(expr.node()); found != model.end()) return found->second;
  Evaluator evaluator;
  for (const ExprNode* symbol : expr.symbols()) {
    const auto found = model.find(symbol);
    evaluator.Bind(symbol, found != model.end() ? found->second : symbol->range.low);
  }
  return evaluator.Value(expr);
}

Prover::Prover(Z3Backend& z3) : z3_(&z3), witnesses_(std::make_shared<Witnesses>()) {}

void Prover::Assume(const Cond& fact) {
  const JournalScope paused(nullptr);
  if (fact.IsTrue() || fact.expr().overflowed()) return;
  if (fact.expr().kind() == ExprKind::kAnd) {
    for (const Expr& part : fact.expr().args()) Assume(Cond(part));
    return;
  }
  facts_.push_back(fact);
  ranges_.Assume(fact);
  not_implied_.clear();
  simplified_.clear();
}

void Prover::Learn(const Cond& fact) {
  has_learnt_ = true;
  if (fact.expr().kind() == ExprKind::kAnd) {
    for (const Expr& part : fact.expr().args()) Learn(Cond(part));
  }
  if (fact.expr().kind() != ExprKind::kZero) return;
  // The largest term gives way to the others.
  const Expr zero = Simplify(fact.expr().args()[0]);
  if (zero.constant() || zero.overflowed()) return;
  const std::vector<Expr> terms = zero.kind() == ExprKind::kSum ? zero.args() : std::vector{zero};
  const auto largest = std::ranges::max_element(terms, {}, [](const Expr& term) {
    return std::pair(term.node()->tree_size, term.node()->id);
  });
  const Wide factor =
      zero.kind() == ExprKind::kSum ? zero.node()->coefficients[largest - terms.begin()] : 1;
  const Expr rest = *largest - zero * factor;
  if (Magnitude(factor) != 1 || rest.overflowed()) return;
  learnt_.emplace(largest->node(), rest);
  simplified_.clear();
}

bool Prover::FollowsCheaply(const Cond& goal) {
  return proved_.contains(goal.expr().node()) || ranges_.Of(goal.expr()).low == 1;
}

std::vector<Cond> Prover::RelatedFacts(const Cond& goal) const {
  SymbolSet symbols(goal.expr().symbols().begin(), goal.expr().symbols().end());
  std::vector<bool> taken(facts_.size());
  for (size_t before = 0; before != symbols.size();) {
    before = symbols.size();
    // Newest first: a symbol's facts mention older symbols, so a chain takes one pass.
    for (size_t i = facts_.size(); i-- > 0;) {
      if (taken[i] || !Mentions(facts_[i], symbols)) continue;
      taken[i] = true;
      symbols.insert(facts_[i].expr().symbols().begin(), facts_[i].expr().symbols().end());
    }
  }
  std::vector<Cond> related;
  for (size_t i = 0; i < facts_.size(); ++i) {
    if (taken[i]) related.push_back(facts_[i]);
  }
  return related;
}

// kProved if the conditions cannot all hold.
Answer Prover::Refute(std::vector<Cond> conditions, bool low_effort) {
  const Cond all = AllOf(conditions);
  if (all.IsFalse()) return {Answer::Kind::kProved};
  std::optional<Assignment> found = witnesses_->Least(conditions, ranges_);
  // A counterexample is left to the searches, whose models are nearer the least.
  if (!found && (low_effort || conditions.back().IsTrue())) found = witnesses_->Any(conditions);
  if (found) return {Answer::Kind::kRefuted, *std::move(found)};
  const SatQuery query = {.conditions = std::move(conditions), .low_effort = low_effort};
  SatResult result = z3_->HasTime() ? SearchBoxes(query.conditions) : SatResult();
  if (result.status == SatResult::Status::kUnknown) result = z3_->Solve(query);
  if (result.status == SatResult::Status::kUnsat) return {Answer::Kind::kProved};
  if (result.status == SatResult::Status::kSat &&
      witnesses_->Satisfies(result.model, query.conditions)) {
    witnesses_->Remember(result.model);
    return {Answer::Kind::kRefuted, std::move(result.model)};
  }
  return {};
}

Answer Prover::DecideLocally(const Cond& goal, bool wants_model) {
  index_.Update(facts_, *witnesses_);
  if (std::optional<Assignment> model = index_.Find(facts_, !goal, wants_model, *witnesses_)) {
    return {Answer::Kind::kRefuted, *std::move(model)};
  }
  if (goal.IsFalse()) return {};
  std::vector<Cond> near = index_.Near(facts_, goal);
  near.push_back(!goal);
  const bool follows = facts_.size() > kFewFactsForZ3
                           ? Refute(std::move(near), true).kind == Answer::Kind::kProved
                           : SearchBoxes(near).status == SatResult::Status::kUnsat;
  return {follows ? Answer::Kind::kProved : Answer::Kind::kUnknown};
}

Answer Prover::DecideWithAllFacts(const Cond& goal, Effort effort) {
  std::vector<Cond> conditions = goal.IsFalse() ? facts_ : RelatedFacts(goal);
  const bool complete = conditions.size() == facts_.size();
  conditions.push_back(!goal);
  Answer answer = Refute(std::move(conditions), effort == Effort::kQuick);
  if (answer.kind != Answer::Kind::kRefuted || complete || effort == Effort::kQuick) return answer;
  // The other facts share no symbol with these, so their values can be taken from any model.
  Answer whole = Decide(false, Effort::kModel);
  if (whole.kind == Answer::Kind::kRefuted) {
    for (const auto& [symbol, value] : answer.model) whole.model[symbol] = value;
  }
  return whole;
}

Answer Prover::Decide(const Cond& goal, Effort effort) {
  if (Journal* const journal = Journal::Current()) {
    Answer answer = Unjournaled([&] { return Decide(goal, effort); });
    if (answer.kind == Answer::Kind::kProved) NoteProof(*journal, goal, facts_);
    return answer;
  }
  if (goal.expr().overflowed()) return {};
  if (FollowsCheaply(goal)) return {Answer::Kind::kProved};
  const bool has_many = facts_.size() > kFewFacts && z3_->HasTime();
  Answer answer = has_many ? DecideLocally(goal, effort == Effort::kModel) : Answer();
  if (answer.kind == Answer::Kind::kUnknown) {
    answer = DecideWithAllFacts(goal, effort);
    if (has_many && answer.kind == Answer::Kind::kRefuted) index_.Remember(answer.model);
  }
  if (answer.kind == Answer::Kind::kProved && !goal.IsFalse()) proved_.insert(goal.expr().node());
  return answer;
}

bool Prover::Implies(const Cond& goal) {
  const bool is_hopeless = Unjournaled([&] {
    return !FollowsCheaply(goal) &&
           (not_implied_.contains(goal.expr().node()) || ranges_.Of(goal.expr()).high == 0);
  });
  if (is_hopeless) return false;
  const bool proved = Decide(goal, Effort::kQuick).kind == Answer::Kind::kProved;
  if (!proved) not_implied_.insert(goal.expr().node());
  return proved;
}

Answer Prover::ProveSatisfiable(const std::vector<const ExprNode*>& quantified) {
  const JournalScope paused(nullptr);
  const SymbolSet bound(quantified.begin(), quantified.end());
  SatQuery query;
  query.quantified = quantified;
  std::vector<Cond> wanted;
  for (const Cond& fact : facts_) {
    (Mentions(fact, bound) ? wanted : query.conditions).push_back(fact);
  }
  query.never = AllOf(wanted);
  if (query.never.IsTrue()) return {Answer::Kind::kProved};
  if (query.never.expr().overflowed()) return {};
  SatResult result = z3_->Solve(query);
  if (result.status == SatResult::Status::kUnsat) return {Answer::Kind::kProved};
  if (result.status == SatResult::Status::kUnknown ||
      !witnesses_->Satisfies(result.model, query.conditions)) {
    return {};
  }
  // Evaluation cannot confirm "for all", so a query without the quantifier does.
  std::vector<std::pair<const ExprNode*, Wide>> point(result.model.begin(), result.model.end());
  std::ranges::sort(point, {}, [](const auto& entry) { return entry.first->id; });
  for (const auto& [symbol, value] : point) wanted.push_back(Expr(symbol) == value);
  if (Refute(std::move(wanted), false).kind != Answer::Kind::kProved) return {};
  return {Answer::Kind::kRefuted, std::move(result.model)};
}

Assignment Prover::Minimize(const Expr& cost, const Cond& condition, Assignment start) {
  const JournalScope paused(nullptr);
  Assignment best = std::move(start);
  Wide low = ranges_.Of(cost).low;
  Wide high = ValueIn(best, cost).value_or(low);
  // Z3's models are often least already, or nearly; so try just below, then gallop up from the
  // bottom, which keeps the numbers in nonlinear queries small.
  Wide limit = high - 1;
  for (Wide stride = 1; low < high; stride = std::min(stride * 8, high - low)) {
    std::vector<Cond> conditions = facts_;
    conditions.push_back(condition && cost <= limit);
    Answer answer = Refute(std::move(conditions), true);
    if (answer.kind == Answer::Kind::kRefuted) {
      best = std::move(answer.model);
      high = ValueIn(best, cost).value_or(low);
    } else if (answer.kind == Answer::Kind::kProved || limit != high - 1) {
      low = limit + 1;
    }
    limit = std::min(low + stride - 1, low + (high - low - 1) / 2);
    if (answer.kind == Answer::Kind::kUnknown && high - low <= 1) break;
  }
  return best;
}

Expr Prover::Simplify(const Expr& expr) {
  const auto noted = [this](ProofStep::Op op, const Expr& before, const Expr& after) {
    Journal* const journal = Journal::Current();
    if (journal != nullptr && !after.Is(before)) journal->Add(op, {before}, after, facts_);
    return after;
  };
  const auto replace = [&](const Expr& part) {
    const auto equal = learnt_.find(part.node());
    if (equal == learnt_.end()) {
      return noted(ProofStep::Op::kReplace, part, Unjournaled([&] { return ResolveChoice(part); }));
    }
    // Simplifying the replacement may build the part again.
    auto entry = learnt_.extract(equal);
    const Expr result = Simplify(noted(ProofStep::Op::kReplace, part, entry.mapped()));
    learnt_.insert(std::move(entry));
    return result;
  };
  return noted(ProofStep::Op::kSimplify, expr, Rewrite(expr, replace, simplified_));
}

Expr Prover::ResolveChoice(const Expr& expr) {
  const ExprKind kind = expr.kind();
  if (kind == ExprKind::kZero) {
    const auto holds = [this](const Cond& lemma) { return Implies(lemma); };
    return SplitProductEquality(expr.args()[0], holds).value_or(Cond(expr)).expr();
  }
  if (kind == ExprKind::kDiv && expr.args()[1].constant()) {
    // Such as the number of times that a size has wrapped around.
    const Interval range = ranges_.Of(expr);
    return range.IsPoint() && expr.args()[1].range().low > INT32_MAX ? range.low : expr;
  }
  if (kind != ExprKind::kMin && kind != ExprKind::kMax && kind != ExprKind::kSelect) return expr;
  const Expr& first = expr.args()[expr.args().size() - 2];
  const Expr& second = expr.args().back();
  const Cond takes_first = kind == ExprKind::kSelect ? Cond(expr.args()[0])
                           : kind == ExprKind::kMin  ? first <= second
                                                     : first >= second;
  // Z3 spends long on a large choice, such as a float's rounding, and seldom resolves it.
  const bool small =
      expr.node()->tree_size <=
      (has_learnt_ && expr.symbols().size() > 1 ? kMaxChoiceWhenLearning : kMaxChoiceForZ3);
  const auto follows = [&](const Cond& goal) {
    return small ? Implies(goal) : FollowsCheaply(goal);
  };
  if (follows(takes_first || first == second)) return first;
  if (follows(!takes_first || first == second)) return second;
  return expr;
}

}  // namespace shapeproof
