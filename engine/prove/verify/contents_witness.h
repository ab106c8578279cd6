#pragma once

#include <cstddef>
#include <functional>

#include "engine/prove/verify/data_symbols.h"
#include "solver/prover.h"

namespace shapeproof {

// Values for the data-dependent symbols, as formulas of the dims, that meet the facts at every
// shape. Guessing them spares Z3 the quantifier in most graphs.
class ContentsWitness {
 public:
  // Whether it finds some for the facts of `whole_graph`, which are satisfiable and start with
  // those of the call before.
  bool Cover(const DataSymbols& symbols, Prover& whole_graph, Prover& on_dims);

 private:
  using Guess = std::function<Expr(const DataSymbols::Entry&)>;
  // Keeps the values that it has, and guesses the others.
  bool Extend(const Guess& guess, const DataSymbols& symbols, const std::vector<Cond>& facts,
              Prover& on_dims);

  RewriteCache values_;
  int next_symbol_ = 0;
  size_t facts_met_ = 0;
};

}  // namespace shapeproof
