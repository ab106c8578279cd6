#include "solver/fact_index.h"

#include <algorithm>
#include <set>
#include <utility>

#include "solver/box_search.h"
#include "solver/witnesses.h"

namespace shapeproof {
namespace {

constexpr size_t kMaxKeptModels = 4;
constexpr size_t kMaxFactsOfAFreeSymbol = 12;
constexpr size_t kMaxNearFacts = 16;

}  // namespace

const FactIndex::Places& FactIndex::PlacesOf(const ExprNode* symbol) const {
  static const auto* const nowhere = new Places;
  const auto found = places_.find(symbol);
  return found != places_.end() ? found->second : *nowhere;
}

void FactIndex::Update(const std::vector<Cond>& facts, Witnesses& witnesses) {
  for (; indexed_ < facts.size(); ++indexed_) {
    const std::vector<const ExprNode*>& symbols = facts[indexed_].expr().symbols();
    for (const ExprNode* symbol : symbols) places_[symbol].all.push_back(indexed_);
    if (!symbols.empty()) places_[symbols.back()].as_newest.push_back(indexed_);
  }
  const auto can_mend = [&](Model& model) {
    for (; model.facts_met < facts.size(); ++model.facts_met) {
      const auto changes = Mend(facts, model, facts[model.facts_met], witnesses);
      if (!changes) return false;
      for (const auto& [symbol, value] : *changes) model.values[symbol] = value;
    }
    return true;
  };
  for (auto model = models_.begin(); model != models_.end();) {
    model = can_mend(*model) ? model + 1 : models_.erase(model);
  }
}

void FactIndex::Remember(Assignment model) {
  if (models_.size() == kMaxKeptModels) models_.erase(models_.begin());
  models_.push_back({std::move(model)});
}

std::vector<Cond> FactIndex::Near(const std::vector<Cond>& facts, const Cond& condition) const {
  std::vector<const ExprNode*> symbols = condition.expr().symbols();
  std::set<size_t> taken;
  for (size_t next = 0; next < symbols.size() && taken.size() < kMaxNearFacts; ++next) {
    const Places& places = PlacesOf(symbols[next]);
    const bool has_few = places.all.size() <= kMaxFactsOfAFreeSymbol;
    for (const size_t place : has_few ? places.all : places.as_newest) {
      if (taken.size() == kMaxNearFacts) break;
      taken.insert(place);
      for (const ExprNode* symbol : facts[place].expr().symbols()) {
        if (std::ranges::count(symbols, symbol) == 0) symbols.push_back(symbol);
      }
    }
  }
  std::vector<Cond> near;
  near.reserve(taken.size());
  for (const size_t place : taken) near.push_back(facts[place]);
  return near;
}

std::optional<Assignment> FactIndex::Mend(const std::vector<Cond>& facts, const Model& model,
                                          const Cond& condition, Witnesses& witnesses) const {
  const auto values_of = [&](const std::vector<Cond>& conditions) {
    Assignment values;
    for (const Cond& one : conditions) {
      for (const ExprNode* symbol : one.expr().symbols()) {
        const auto known = model.values.find(symbol);
        values[symbol] = known != model.values.end()
                             ? known->second
                             : std::clamp<Wide>(0, symbol->range.low, symbol->range.high);
      }
    }
    return values;
  };
  std::vector<Cond> conditions = {condition};
  if (Assignment same = values_of(conditions); witnesses.Satisfies(same, conditions)) return same;
  std::vector<const ExprNode*> free;
  for (const ExprNode* symbol : condition.expr().symbols()) {
    const std::vector<size_t>& places = PlacesOf(symbol).all;
    if (places.size() > kMaxFactsOfAFreeSymbol) continue;
    free.push_back(symbol);
    for (const size_t place : places) {
      if (place < model.facts_met) conditions.push_back(facts[place]);
    }
  }
  Assignment values = values_of(conditions);
  for (const ExprNode* symbol : free) values.erase(symbol);
  values.merge(SearchBoxes(conditions, values).model);
  const bool is_complete =
      std::ranges::all_of(free, [&](const ExprNode* symbol) { return values.contains(symbol); });
  if (!is_complete || !witnesses.Satisfies(values, conditions)) return std::nullopt;
  return values;
}

std::optional<Assignment> FactIndex::Find(const std::vector<Cond>& facts, const Cond& condition,
                                          bool whole, Witnesses& witnesses) const {
  for (const Model& model : models_) {
    std::optional<Assignment> found = Mend(facts, model, condition, witnesses);
    if (found && whole) found->insert(model.values.begin(), model.values.end());
    if (found) return found;
  }
  return std::nullopt;
}

}  // namespace shapeproof
