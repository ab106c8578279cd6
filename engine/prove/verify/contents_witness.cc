#include "engine/prove/verify/contents_witness.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace shapeproof {
namespace {

Expr NearestAllowed(const Expr& wish, const DataSymbols::Entry& entry) {
  return Min(Max(wish, entry.low), entry.high);
}

}  // namespace

bool ContentsWitness::Extend(const Guess& guess, const DataSymbols& symbols,
                             const std::vector<Cond>& facts, Prover& on_dims) {
  RewriteCache guessed;
  const auto fill = [&](const Expr& expr) {
    for (const ExprNode* symbol : expr.symbols()) {
      if (const auto kept = values_.find(symbol); kept != values_.end()) guessed.insert(*kept);
    }
    return Rewrite(expr, std::identity(), guessed);
  };
  const auto added =
      std::ranges::subrange(symbols.entries().lower_bound(next_symbol_), symbols.entries().end());
  for (const auto& [id, entry] : added) {
    const Interval& range = entry.symbol->range;
    const Expr value = Min(Max(fill(guess(entry)), range.low), range.high);
    guessed[entry.symbol] = value;
  }
  for (size_t i = facts.size(); i-- > facts_met_;) {
    const Expr& fact = facts[i].expr();
    if (symbols.OccurIn(fact) && !on_dims.Implies(Cond(fill(fact)))) return false;
  }
  for (const auto& [id, entry] : added) {
    values_[entry.symbol] = guessed[entry.symbol];
    next_symbol_ = id + 1;
  }
  facts_met_ = facts.size();
  return true;
}

bool ContentsWitness::Cover(const DataSymbols& symbols, Prover& whole_graph, Prover& on_dims) {
  std::optional<Assignment> model;
  const std::vector<Guess> guesses = {
      &DataSymbols::Entry::high, [](const auto& entry) { return NearestAllowed(1, entry); },
      &DataSymbols::Entry::low,
      [&](const auto& entry) {
        if (!model) model = whole_graph.Prove(false).model;
        return NearestAllowed(*ValueIn(*model, Expr(entry.symbol)), entry);
      }};
  const auto extends = [&](ContentsWitness& witness) {
    return std::ranges::any_of(guesses, [&](const Guess& guess) {
      return witness.Extend(guess, symbols, whole_graph.facts(), on_dims);
    });
  };
  if (extends(*this)) return true;
  ContentsWitness afresh;
  if (facts_met_ == 0 || !extends(afresh)) return false;
  *this = std::move(afresh);
  return true;
}

}  // namespace shapeproof
