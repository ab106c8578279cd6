#include "solver/witnesses.h"

#include <algorithm>
#include <array>
#include <random>

namespace shapeproof {
namespace {

constexpr size_t kMaxRemembered = 24;
constexpr int kSpreadPoints = 24;

std::vector<const ExprNode*> SymbolsOf(const std::vector<Cond>& conditions) {
  std::vector<const ExprNode*> symbols;
  for (const Cond& condition : conditions) {
    symbols.insert(symbols.end(), condition.expr().symbols().begin(),
                   condition.expr().symbols().end());
  }
  std::sort(symbols.begin(), symbols.end(), [](auto a, auto b) { return a->id < b->id; });
  symbols.erase(std::unique(symbols.begin(), symbols.end()), symbols.end());
  return symbols;
}

Wide LeastOf(const Interval& range) {
  return range.low == -kInfinity ? std::min<Wide>(0, range.high) : range.low;
}

Wide ValueOr(const Assignment& model, const ExprNode* symbol) {
  const auto found = model.find(symbol);
  return found != model.end() ? found->second : LeastOf(symbol->range);
}

}  // namespace

template <typename Pick>
std::optional<Assignment> Witnesses::TryAt(const Symbols& symbols,
                                           const std::vector<Cond>& conditions, const Pick& pick) {
  evaluator_.Reset();
  for (const ExprNode* symbol : symbols) evaluator_.Bind(symbol, pick(symbol));
  // The goal is last, and the likeliest to fail.
  const auto holds = [this](const Cond& condition) { return evaluator_.Holds(condition); };
  if (!std::all_of(conditions.rbegin(), conditions.rend(), holds)) return std::nullopt;
  Assignment model;
  for (const ExprNode* symbol : symbols) model[symbol] = *evaluator_.Value(Expr(symbol));
  return model;
}

std::optional<Assignment> Witnesses::Least(const std::vector<Cond>& conditions, Ranges& known) {
  const auto pick = [&](const ExprNode* symbol) {
    // Facts that contradict each other may leave any interval.
    return std::clamp(LeastOf(known.Of(Expr(symbol))), symbol->range.low, symbol->range.high);
  };
  return TryAt(SymbolsOf(conditions), conditions, pick);
}

bool Witnesses::Satisfies(const Assignment& model, const std::vector<Cond>& conditions) {
  const auto pick = [&](const ExprNode* symbol) { return ValueOr(model, symbol); };
  return TryAt(SymbolsOf(conditions), conditions, pick).has_value();
}

std::optional<Assignment> Witnesses::Any(const std::vector<Cond>& conditions) {
  const Symbols symbols = SymbolsOf(conditions);
  for (const Assignment& old : recent_) {
    const auto pick = [&](const ExprNode* symbol) { return ValueOr(old, symbol); };
    if (std::optional<Assignment> model = TryAt(symbols, conditions, pick)) return model;
  }
  // Small, odd, and rich in factors. The seed is fixed, so that answers repeat.
  constexpr std::array<Wide, 12> kSizes = {0, 1, 1, 2, 2, 3, 5, 17, 224, 448, 5040, Wide{1} << 62};
  std::minstd_rand random;
  for (int point = 0; point < kSpreadPoints; ++point) {
    const auto pick = [&](const ExprNode* symbol) {
      return std::clamp(kSizes[random() % kSizes.size()], symbol->range.low, symbol->range.high);
    };
    if (std::optional<Assignment> model = TryAt(symbols, conditions, pick)) return model;
  }
  return std::nullopt;
}

void Witnesses::Remember(const Assignment& model) {
  recent_.push_front(model);
  if (recent_.size() > kMaxRemembered) recent_.pop_back();
}

}  // namespace shapeproof
