#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "solver/evaluator.h"
#include "solver/ranges.h"
#include "solver/rewrite.h"

namespace shapeproof {

// Looks for a model by evaluation alone. Most questions have the answer "not always", and a point
// that shows so costs microseconds where Z3 takes a millisecond to start.
class Witnesses {
 public:
  // Every symbol at the least value that the facts leave it: the commonest counterexample.
  std::optional<Assignment> Least(const std::vector<Cond>& conditions, Ranges& known);
  // Tries the models that served before, then a fixed spread of points.
  std::optional<Assignment> Any(const std::vector<Cond>& conditions);
  void Remember(const Assignment& model);

  // Symbols that `model` leaves out take their least values.
  bool Satisfies(const Assignment& model, const std::vector<Cond>& conditions);

 private:
  using Symbols = std::vector<const ExprNode*>;
  template <typename Pick>
  std::optional<Assignment> TryAt(const Symbols& symbols, const std::vector<Cond>& conditions,
                                  const Pick& pick);

  Evaluator evaluator_;
  std::deque<Assignment> recent_;
};

}  // namespace shapeproof
