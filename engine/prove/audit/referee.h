#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "engine/prove/verify/analysis.h"
#include "solver/cvc5_process.h"
#include "solver/journal.h"
#include "solver/smtlib.h"

namespace shapeproof {

struct Ruling {
  enum class Kind : uint8_t { kConfirmed, kUndecided, kContradicted };
  Kind kind = Kind::kConfirmed;
  std::string why = {};  // Unless it is confirmed.
};

// Puts one claim at a time to cvc5, and says what the answers mean. It builds no expression.
class Referee {
 public:
  explicit Referee(Cvc5Process& cvc5) : cvc5_(cvc5) {}

  // One ruling for each.
  std::vector<Ruling> OnSteps(absl::Span<const ProofStep> steps);
  Ruling OnProof(const Decided& decided);
  // `sizes` is empty if the obligation is said to fail at every shape.
  Ruling OnRefutation(const Decided& decided, const Domain& domain, const DimSizes& sizes);
  Ruling OnRuntimeCheck(const Decided& decided);

 private:
  using Answer = Cvc5Process::Answer;
  // Gives a term of SMT-LIB, or nothing if it cannot be stated.
  using Statement = std::function<std::optional<std::string>(SmtLibTerms&)>;

  Ruling OnStep(const ProofStep& step);
  Ruling OnValidity(const Statement& statement, const std::vector<Cond>& facts,
                    const std::vector<Expr>& subjects);
  // Whether the statement can have that truth value where the facts hold.
  Answer CanBe(bool value, const Statement& statement, const std::vector<Cond>& facts,
               const Assignment& point = {});
  Ruling Undecided() const { return {Ruling::Kind::kUndecided, trouble_}; }

  Cvc5Process& cvc5_;
  std::string trouble_;  // Why the last unknown answer was so.
};

}  // namespace shapeproof
