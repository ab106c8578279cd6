#include "engine/prove/verify/contract.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "engine/prove/verify/size_pattern.h"
#include "solver/prover.h"

namespace shapeproof {
namespace {

using Conds = std::vector<Cond>;

// Each is tried against all the others, which is too slow for more.
constexpr size_t kMaxReworked = 32;
constexpr int kMaxSplits = 2;
constexpr int64_t kMaxReadableSize = 60;

bool IsReadable(const Expr& expr) {
  return expr.node() == nullptr || expr.node()->tree_size <= kMaxReadableSize;
}

bool Same(Prover& prover, const Cond& a, const Cond& b) {
  return prover.Implies(!a || b) && prover.Implies(!b || a);
}

// The value of `dim` that makes `cost` least, among those that meet `condition`.
std::optional<Wide> Extreme(Prover& prover, const Expr& dim, const Expr& cost,
                            const Cond& condition) {
  const Answer any = prover.Prove(!condition);
  if (any.kind != Answer::Kind::kRefuted) return std::nullopt;
  return ValueIn(prover.Minimize(cost, condition, any.model), dim);
}

std::optional<Conds> AsBounds(Prover& prover, const Expr& dim, const Cond& condition) {
  const Wide first = Extreme(prover, dim, dim, condition).value_or(0);
  const Wide last = Extreme(prover, dim, -dim, condition).value_or(0);
  const Conds bounds = first == last ? Conds{dim == first} : Conds{dim >= first, dim <= last};
  return Same(prover, AllOf(bounds), condition) ? std::optional(bounds) : std::nullopt;
}

bool HasDivision(const Expr& expr) {
  return expr.kind() == ExprKind::kDiv || expr.kind() == ExprKind::kMod ||
         std::ranges::any_of(expr.args(), HasDivision);
}

// Simple bounds and steps where Z3 confirms that they say the same; otherwise `raw`.
Conds OnOneDim(const Expr& dim, const Conds& raw, Z3Backend& z3, bool& exact) {
  Prover prover(z3);
  const Cond whole = AllOf(raw);
  const bool readable = IsReadable(whole.expr());
  const bool tries_bounds_first = readable && !HasDivision(whole.expr());
  if (tries_bounds_first) {
    if (std::optional<Conds> bounds = AsBounds(prover, dim, whole)) return *bounds;
  }
  if (std::optional<Conds> guess = GuessSizePattern(dim, whole)) {
    const bool necessary = prover.Proves(!whole || AllOf(*guess));
    const Cond sufficient = !AllOf(*guess) || whole;
    if (necessary && (readable ? prover.Proves(sufficient) : prover.Implies(sufficient)))
      return *guess;
    // Such as which sizes above 2^24 a float can hold. The simple part is of more use than all of
    // it.
    if (necessary && !readable) {
      exact = false;
      return *guess;
    }
    // The pattern may end somewhere past the sizes that were looked at.
    guess->push_back(dim <= Extreme(prover, dim, -dim, whole).value_or(0));
    if (Same(prover, AllOf(*guess), whole)) return *guess;
  }
  return tries_bounds_first ? raw : AsBounds(prover, dim, whole).value_or(raw);
}

// The comparisons that decide the choices in `expr`: a fault is often just a min() that bites.
void AppendDeciders(const Expr& expr, Conds& deciders) {
  const std::vector<Expr>& args = expr.args();
  if (expr.kind() == ExprKind::kMin || expr.kind() == ExprKind::kMax) {
    deciders.insert(deciders.end(), {args[0] <= args[1], args[0] >= args[1]});
  }
  for (const Expr& arg : args) AppendDeciders(arg, deciders);
}

// The plainest condition that equals `condition` where the prover's facts hold.
Cond Rework(Prover& prover, Cond condition) {
  if (prover.Implies(condition)) return true;
  Conds deciders;
  AppendDeciders(condition.expr(), deciders);
  for (size_t i = 0; i < std::min(deciders.size(), kMaxReworked); ++i) {
    if (Same(prover, deciders[i], condition)) return deciders[i];
  }
  if (condition.expr().kind() != ExprKind::kOr) return condition;
  Conds options(condition.expr().args().begin(), condition.expr().args().end());
  for (size_t i = options.size(); i-- > 0;) {
    const Cond option = std::exchange(options[i], false);
    if (!prover.Implies(!option || AnyOf(options))) options[i] = option;
  }
  return AnyOf(options);
}

Conds Flatten(const Conds& conditions) {
  Conds parts;
  for (const Cond& condition : conditions) {
    if (condition.expr().kind() == ExprKind::kAnd) {
      for (const Expr& part : condition.expr().args()) parts.emplace_back(part);
    } else if (!condition.IsTrue()) {
      parts.push_back(condition);
    }
  }
  return parts;
}

std::optional<Cond> FirstChoice(const Expr& expr) {
  if (expr.kind() == ExprKind::kSelect) return Cond(expr.args()[0]);
  for (const Expr& arg : expr.args()) {
    if (std::optional<Cond> choice = FirstChoice(arg)) return choice;
  }
  return std::nullopt;
}

// A choice inside a product keeps both Z3 and the normal form from an answer.
bool ImpliesByCases(Prover prover, const Cond& premise, const Cond& goal, int splits) {
  const Cond known(prover.Simplify(premise.expr()));
  const std::optional<Cond> choice = FirstChoice(known.expr());
  if (!choice || splits == 0) return prover.Proves(!known || goal);
  Prover otherwise = prover;
  prover.Assume(*choice);
  otherwise.Assume(!*choice);
  return ImpliesByCases(prover, known, goal, splits - 1) &&
         ImpliesByCases(otherwise, known, goal, splits - 1);
}

// A condition on several dims may be no more than one on each: that windows tile an area says that
// they tile its height and its width.
std::optional<Conds> OnEachDim(const Cond& condition, Z3Backend& z3) {
  const std::vector<const ExprNode*>& dims = condition.expr().symbols();
  if (dims.size() != 2 || !FirstChoice(condition.expr())) return std::nullopt;
  Prover holding(z3);
  holding.Assume(condition);
  const Answer any = holding.Prove(false);
  if (any.kind != Answer::Kind::kRefuted) return std::nullopt;
  Conds parts;
  for (size_t i = 0; i < 2; ++i) {
    const Expr other(dims[1 - i]);
    const Cond alone(Substitute(condition.expr(), other.node(), *ValueIn(any.model, other)));
    const std::optional<Conds> guess = GuessSizePattern(Expr(dims[i]), alone);
    if (!guess) return std::nullopt;
    parts.insert(parts.end(), guess->begin(), guess->end());
  }
  Prover sufficient(z3);
  sufficient.Assume(AllOf(parts));
  const bool same = sufficient.Proves(Cond(sufficient.Simplify(condition.expr()))) &&
                    ImpliesByCases(Prover(z3), condition, AllOf(parts), kMaxSplits);
  return same ? std::optional(parts) : std::nullopt;
}

}  // namespace

// Division is total, in print too, so the order of the conditions is free to change.
Contract Shorten(const Contract& raw, const Domain& domain, Z3Backend& z3) {
  bool exact = raw.exact;
  Conds rest;
  for (const Cond& condition : Flatten(raw.conditions)) {
    const bool worth_trying = IsReadable(condition.expr()) && raw.conditions.size() <= kMaxReworked;
    const Conds parts = Flatten(
        (worth_trying ? OnEachDim(condition, z3) : std::nullopt).value_or(Conds{condition}));
    rest.insert(rest.end(), parts.begin(), parts.end());
  }
  Conds shortened;
  for (const InputDim& dim : domain.dims) {
    const auto on_this_dim = [&](const Cond& condition) {
      return condition.expr().symbols() == std::vector{dim.symbol};
    };
    Conds own;
    std::copy_if(rest.begin(), rest.end(), std::back_inserter(own), on_this_dim);
    if (own.empty()) continue;
    std::erase_if(rest, on_this_dim);
    for (const Cond& part : Flatten(OnOneDim(dim.value, own, z3, exact))) shortened.push_back(part);
  }
  const size_t plain = shortened.size();
  shortened.insert(shortened.end(), rest.begin(), rest.end());
  if (shortened.size() > kMaxReworked) return {shortened, exact};
  for (size_t i = shortened.size(); i-- > 0;) {
    const Cond condition = std::exchange(shortened[i], true);
    Prover others(z3);
    others.Assume(AllOf(domain.facts) && AllOf(shortened));
    shortened[i] = i >= plain                  ? Rework(others, condition)
                   : others.Implies(condition) ? true
                                               : condition;
  }
  return {Flatten(shortened), exact};
}

}  // namespace shapeproof
