#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <vector>

#include "solver/expr.h"
#include "solver/rewrite.h"

namespace shapeproof {

class Witnesses;

// Answers from the facts around a condition's symbols, so that a question costs no more as the
// facts grow. It keeps a few models of all the facts, and mends them locally.
class FactIndex {
 public:
  // `facts` starts with those of the call before.
  void Update(const std::vector<Cond>& facts, Witnesses& witnesses);
  // Until the next Update, it need not meet the facts.
  void Remember(Assignment model);

  // A few of the facts, from the condition's symbols back to those that they depend on.
  std::vector<Cond> Near(const std::vector<Cond>& facts, const Cond& condition) const;
  // A model of the facts and `condition`. Without `whole`, it has only the symbols around it.
  std::optional<Assignment> Find(const std::vector<Cond>& facts, const Cond& condition, bool whole,
                                 Witnesses& witnesses) const;

 private:
  struct Model {
    Assignment values;
    size_t facts_met = 0;
  };
  struct Places {
    std::vector<size_t> all;
    std::vector<size_t> as_newest;  // Of the facts that have no later symbol.
  };

  const Places& PlacesOf(const ExprNode* symbol) const;
  // Changes only symbols that are in few facts.
  std::optional<Assignment> Mend(const std::vector<Cond>& facts, const Model& model,
                                 const Cond& condition, Witnesses& witnesses) const;

  std::unordered_map<const ExprNode*, Places> places_;
  size_t indexed_ = 0;
  std::vector<Model> models_;
};

}  // namespace shapeproof
