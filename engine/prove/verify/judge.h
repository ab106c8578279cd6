#pragma once

#include <utility>
#include <vector>

#include "engine/prove/verify/analysis.h"
#include "engine/prove/verify/contents_witness.h"
#include "engine/prove/verify/data_symbols.h"
#include "solver/prover.h"

namespace shapeproof {

// Which iteration of each loop around an obligation is meant, innermost first.
using Iterations = std::vector<std::pair<const ExprNode*, Expr>>;
Expr AtIterations(Expr expr, const Iterations& iterations);

// Why an obligation is not proved.
struct Decision {
  Outcome outcome = Outcome::kUnknown;
  // For kRefuted: the least values of the input dims at which it fails, and when.
  Assignment model = {};
  Iterations iterations = {};
  // For kRefuted: no allowed input gets past it.
  bool always = false;
};

// Decides obligations in the order in which they would be checked. Each one that is not proved is
// then assumed, because a run stops there otherwise; so one fault gives one finding.
class Judge {
 public:
  // Without `gives_verdict` it spends nothing on why an obligation is not proved.
  Judge(const Domain& domain, Z3Backend& z3, bool gives_verdict = true);

  // Until Leave(), facts and obligations hold only where `guard` does.
  void Enter(const Cond& guard);
  // Likewise, for every `iteration` from 0 up to but not including `trips`.
  void EnterLoop(const Expr& iteration, const Expr& trips);
  void Leave() { scopes_.pop_back(); }
  bool IsInScope() const { return scopes_.size() > 1; }
  int64_t LoopDepth() const;

  // Whether no input gets here. kRefuted means that some does.
  Answer::Kind ProveUnreachable() { return prover().Prove(false).kind; }

  void Assume(const Cond& fact);
  // Declares a data-dependent symbol, and assumes its bounds.
  void AddDataSymbol(const DataSymbols::Entry& entry);
  const DataSymbols& data_symbols() const { return data_symbols_; }

  // Empty if it is proved. With `even_if_skipped`, one over the input dims alone must hold whether
  // or not this place is reached.
  std::vector<Decision> Decide(const Cond& condition, bool even_if_skipped);

  // Whether it holds here. A long formula of data-dependent symbols gets only a quick try: the
  // solver seldom answers, and the condition can be checked at run time.
  bool Proves(const Cond& condition);

  // A condition with no data-dependent symbol or iteration, under which `condition` holds here. Of
  // a loop it tries only the first and last iterations, so it is no proof.
  Cond GuessSufficient(const Cond& condition) const;

  // Knows all that holds here. For questions only: facts go through the judge.
  Prover& prover() { return scopes_.back().prover; }
  const Contract& contract() const { return contract_; }
  void MarkInexact() { contract_.exact = false; }

 private:
  struct Scope {
    Prover prover;
    Cond guard = true;
    const ExprNode* iteration = nullptr;
    Expr trips = 0;
  };

  // The condition as it reads from the scope at `level`: it holds, or this place is not reached.
  Cond SeenFrom(size_t level, const Cond& condition) const;
  bool MentionsIteration(const Expr& expr) const;
  std::vector<Iterations> FirstAndLastIterations() const;
  void DecideOnDims(const Cond& condition, const Iterations& iterations,
                    std::vector<Decision>& decisions);
  void MoveToFirstFailure(const Cond& general, Decision& decision) const;
  Decision DecideOnData(const Cond& condition);
  Answer ProveContentsExist();
  Assignment LeastWithoutContents(Assignment start);

  std::vector<Scope> scopes_;  // The first is the whole graph.
  Prover on_dims_;             // With only the facts that are over input dims.
  Expr size_;                  // The sum of the input dims, which counterexamples keep least.
  DataSymbols data_symbols_;
  ContentsWitness witness_;
  bool gives_verdict_;
  bool learns_;  // Where no label ties the axes together, the obligations must.
  bool some_shape_has_no_contents_ = false;
  Contract contract_;
};

}  // namespace shapeproof
