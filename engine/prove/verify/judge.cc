#include "engine/prove/verify/judge.h"

#include <algorithm>
#include <functional>

namespace shapeproof {
namespace {

using Kind = Answer::Kind;

// Failing iterations in the middle of a loop that are looked for, one at a time.
constexpr int kMaxInnerIterations = 4;
// Loops around an obligation whose first and last iterations are both tried.
constexpr size_t kMaxCorners = 16;
constexpr int64_t kMaxDataFormulaToProve = 300;

}  // namespace

Expr AtIterations(Expr expr, const Iterations& iterations) {
  for (const auto& [symbol, value] : iterations) expr = Substitute(expr, symbol, value);
  return expr;
}

Judge::Judge(const Domain& domain, Z3Backend& z3, bool gives_verdict)
    : on_dims_(z3),
      size_(domain.TotalSize()),
      gives_verdict_(gives_verdict),
      learns_(domain.is_untied) {
  for (const Cond& fact : domain.facts) on_dims_.Assume(fact);
  scopes_.push_back({on_dims_});
  if (learns_) prover().Learn(AllOf(domain.facts));
}

void Judge::Enter(const Cond& guard) {
  scopes_.push_back({prover(), guard});
  prover().Assume(guard);
}

void Judge::EnterLoop(const Expr& iteration, const Expr& trips) {
  Enter(iteration < trips);
  scopes_.back().iteration = iteration.node();
  scopes_.back().trips = trips;
}

int64_t Judge::LoopDepth() const {
  return std::ranges::count_if(scopes_, [](const Scope& scope) { return scope.iteration; });
}

Cond Judge::SeenFrom(size_t level, const Cond& condition) const {
  Cond seen = condition;
  for (size_t inner = level + 1; inner < scopes_.size(); ++inner) {
    seen = !scopes_[inner].guard || seen;
  }
  return seen;
}

void Judge::Assume(const Cond& fact) {
  for (size_t level = 0; level < scopes_.size(); ++level) {
    scopes_[level].prover.Assume(SeenFrom(level, fact));
  }
  if (learns_ && LoopDepth() == 0 && !data_symbols_.OccurIn(fact.expr())) prover().Learn(fact);
}

void Judge::AddDataSymbol(const DataSymbols::Entry& entry) {
  data_symbols_.Add(entry);
  Assume(Expr(entry.symbol) >= entry.low && Expr(entry.symbol) <= entry.high);
}

bool Judge::MentionsIteration(const Expr& expr) const {
  const std::vector<const ExprNode*>& symbols = expr.symbols();
  return std::any_of(scopes_.begin(), scopes_.end(), [&](const Scope& scope) {
    return std::find(symbols.begin(), symbols.end(), scope.iteration) != symbols.end();
  });
}

std::vector<Iterations> Judge::FirstAndLastIterations() const {
  std::vector<Iterations> corners(1);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (scope->iteration == nullptr) continue;
    const Expr last = Max(data_symbols_.Bound(scope->trips, false) - 1, 0);
    for (size_t i = 0, count = corners.size(); i < count; ++i) {
      if (count < kMaxCorners) {
        corners.push_back(Iterations(corners[i]));
        corners.back().emplace_back(scope->iteration, 0);
      }
      corners[i].emplace_back(scope->iteration, last);
    }
  }
  return corners;
}

Cond Judge::GuessSufficient(const Cond& condition) const {
  const Cond strong = !data_symbols_.Weaken(!SeenFrom(0, condition));
  std::vector<Cond> corners;
  for (const Iterations& corner : FirstAndLastIterations()) {
    corners.emplace_back(AtIterations(strong.expr(), corner));
  }
  return AllOf(corners);
}

bool Judge::Proves(const Cond& condition) {
  const Expr& formula = condition.expr();
  if (data_symbols_.OccurIn(formula) && formula.node()->tree_size > kMaxDataFormulaToProve) {
    return prover().Implies(condition);
  }
  return prover().Prove(condition).kind == Kind::kProved;
}

// What an obligation demands of the input dims alone is split off first, and joins the contract.
std::vector<Decision> Judge::Decide(const Cond& condition, bool even_if_skipped) {
  std::vector<Decision> decisions;
  const bool anywhere =
      scopes_.size() == 1 || (even_if_skipped && !MentionsIteration(condition.expr()));
  if (anywhere && !data_symbols_.OccurIn(condition.expr())) {
    DecideOnDims(condition, {}, decisions);
    return decisions;
  }
  if (Proves(condition)) return decisions;
  const Cond whole = SeenFrom(0, condition);
  const Cond on_dims = data_symbols_.Weaken(whole);
  for (const Iterations& corner : FirstAndLastIterations()) {
    DecideOnDims(on_dims, corner, decisions);
  }
  for (int tries = 0; tries < kMaxInnerIterations && MentionsIteration(on_dims.expr()); ++tries) {
    const Answer answer = scopes_[0].prover.Prove(on_dims);
    if (answer.kind != Kind::kRefuted) break;
    Iterations failing = FirstAndLastIterations()[0];
    for (auto& [symbol, value] : failing) value = *ValueIn(answer.model, Expr(symbol));
    DecideOnDims(on_dims, failing, decisions);
  }
  const bool settled = (!decisions.empty() && decisions.back().always) ||
                       (!data_symbols_.OccurIn(whole.expr()) && !MentionsIteration(whole.expr())) ||
                       (!decisions.empty() && Proves(condition));
  if (!settled && data_symbols_.OccurIn(whole.expr())) {
    decisions.push_back(DecideOnData(condition));
    return decisions;
  }
  if (!settled) {
    MarkInexact();
    if (decisions.empty()) decisions.push_back({Outcome::kUnknown});
  }
  if (scopes_.size() > 1) Assume(condition);
  return decisions;
}

void Judge::DecideOnDims(const Cond& general, const Iterations& iterations,
                         std::vector<Decision>& decisions) {
  if (!decisions.empty() && decisions.back().always) return;
  const Cond condition(AtIterations(general.expr(), iterations));
  Prover& whole_graph = scopes_[0].prover;
  const Answer answer = whole_graph.Prove(condition);
  if (answer.kind == Kind::kProved) return;
  Decision& decision = decisions.emplace_back(Decision{.iterations = iterations});
  if (condition.expr().overflowed()) return MarkInexact();
  if (answer.kind == Kind::kRefuted) decision.outcome = Outcome::kRefuted;
  if (answer.kind == Kind::kRefuted && gives_verdict_) {
    decision.model = whole_graph.Minimize(size_, !condition, answer.model);
    MoveToFirstFailure(general, decision);
  }
  contract_.conditions.push_back(condition);
  on_dims_.Assume(condition);
  for (Scope& scope : scopes_) {
    scope.prover.Assume(condition);
    if (learns_) scope.prover.Learn(condition);
  }
  decision.always = condition.IsFalse() || whole_graph.Prove(false).kind == Kind::kProved;
  if (decision.always) decision.outcome = Outcome::kRefuted;
}

// A run stops at the first failure, so the sizes that the invariants give after it never occur.
void Judge::MoveToFirstFailure(const Cond& general, Decision& decision) const {
  if (decision.iterations.empty()) return;
  Prover failing = on_dims_;
  failing.Assume(!general);
  for (const ExprNode* symbol : general.expr().symbols()) {
    if (MentionsIteration(Expr(symbol))) continue;
    failing.Assume(Expr(symbol) == *ValueIn(decision.model, Expr(symbol)));
  }
  Answer answer = failing.Prove(false);
  if (answer.kind != Kind::kRefuted) return;
  for (auto loop = decision.iterations.rbegin(); loop != decision.iterations.rend(); ++loop) {
    const Expr iteration(loop->first);
    answer.model = failing.Minimize(iteration, true, std::move(answer.model));
    loop->second = *ValueIn(answer.model, iteration);
    failing.Assume(iteration == loop->second);
  }
}

// A run-time check is all that is needed only if, at every shape, some contents would pass it.
Decision Judge::DecideOnData(const Cond& condition) {
  const Outcome checked = data_symbols_.ContentsDecide(SeenFrom(0, condition).expr())
                              ? Outcome::kRuntime
                              : Outcome::kUnknown;
  Assume(condition);
  if (!gives_verdict_) {
    MarkInexact();
    const bool always = scopes_[0].prover.Prove(false).kind == Kind::kProved;
    return {.outcome = always ? Outcome::kRefuted : checked, .always = always};
  }
  const Answer possible = some_shape_has_no_contents_ ? Answer() : ProveContentsExist();
  if (possible.kind == Kind::kProved && checked == Outcome::kRuntime) return {checked};
  MarkInexact();
  if (possible.kind == Kind::kProved) return {checked};
  if (scopes_[0].prover.Prove(false).kind == Kind::kProved) {
    const Assignment least = on_dims_.Minimize(size_, true, on_dims_.Prove(false).model);
    return {.outcome = Outcome::kRefuted, .model = least, .always = true};
  }
  if (possible.kind == Kind::kRefuted) {
    some_shape_has_no_contents_ = true;
    return {Outcome::kRefuted, LeastWithoutContents(possible.model)};
  }
  return {some_shape_has_no_contents_ ? checked : Outcome::kUnknown};
}

// Guessing the data-dependent values, as formulas of the dims, spares Z3 the quantifier in most
// graphs.
Answer Judge::ProveContentsExist() {
  Prover& whole_graph = scopes_[0].prover;
  const Answer any = whole_graph.Prove(false);
  if (any.kind == Kind::kProved) return {};
  std::vector<Cond> wanted;
  std::copy_if(whole_graph.facts().begin(), whole_graph.facts().end(), std::back_inserter(wanted),
               [&](const Cond& fact) { return data_symbols_.OccurIn(fact.expr()); });
  using Guess = std::function<Expr(const DataSymbols::Entry&)>;
  const Guess as_in_model = [&](const auto& entry) {
    return Min(Max(*ValueIn(any.model, Expr(entry.symbol)), entry.low), entry.high);
  };
  const Guess one = [](const auto& entry) { return Min(Max(1, entry.low), entry.high); };
  for (const Guess& guess :
       {as_in_model, Guess(&DataSymbols::Entry::high), Guess(&DataSymbols::Entry::low), one}) {
    RewriteCache guessed;
    const auto fill = [&](const Expr& expr) { return Rewrite(expr, std::identity(), guessed); };
    for (const auto& [id, entry] : data_symbols_.entries()) {
      const Interval& range = entry.symbol->range;
      const Expr value = Min(Max(fill(guess(entry)), range.low), range.high);
      guessed[entry.symbol] = value;
    }
    const auto follows = [&](const Cond& fact) {
      return on_dims_.Implies(Cond(fill(fact.expr())));
    };
    if (std::all_of(wanted.rbegin(), wanted.rend(), follows)) return {Kind::kProved};
  }
  return whole_graph.ProveSatisfiable(data_symbols_.symbols());
}

Assignment Judge::LeastWithoutContents(Assignment start) {
  Wide low = size_.range().low;
  for (Wide high = ValueIn(start, size_).value_or(low); low < high;) {
    const Wide limit = low + (high - low) / 2;
    Prover smaller = scopes_[0].prover;
    smaller.Assume(size_ <= limit);
    Answer answer = smaller.ProveSatisfiable(data_symbols_.symbols());
    if (answer.kind == Kind::kUnknown) break;
    if (answer.kind == Kind::kProved) {
      low = limit + 1;
    } else {
      start = std::move(answer.model);
      high = std::min(limit, ValueIn(start, size_).value_or(low));
    }
  }
  return start;
}

}  // namespace shapeproof
