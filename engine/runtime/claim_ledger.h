#pragma once

#include <unordered_map>

#include "solver/evaluator.h"

namespace shapeproof {

// The values of a proof's symbols in one run. A data-dependent symbol gets its value from the first
// formula that gives it away, and every later formula is checked against that value.
class ClaimLedger {
 public:
  enum class Reading : uint8_t {
    kHolds,
    kBroken,
    kOpen,      // It may hold, at some values of the symbols that have not shown yet.
    kTooLarge,  // The arithmetic overflows.
  };

  // Forgets all. The caller binds the input dims in the evaluator that it returns.
  Evaluator& Start();
  // A symbol's range may rely on the checks before its first use, so it is checked against it only
  // then.
  void Observe(const ExprNode* symbol, Wide value) { observed_.emplace(symbol, value); }

  // Whether the formula's value lies in `allowed`.
  Reading Read(const Expr& formula, const Interval& allowed);
  bool HasValue(const ExprNode* symbol) { return evaluator_.Value(Expr(symbol)).has_value(); }
  // It grows whenever an open formula is worth reading again.
  int64_t symbols_bound() const { return symbols_bound_; }

 private:
  using Spans = std::unordered_map<const ExprNode*, Interval>;

  // These are false if no value in the symbol's range fits.
  bool Bind(const ExprNode* symbol, Wide value);
  bool Solve(const Expr& formula, Wide value);
  bool SolveForOperand(const ExprNode& node, Wide value);

  bool IsOpen(const Expr& formula);
  // All the values that the formula may still have.
  Interval Span(const Expr& formula, Spans& spans);
  Interval SpanOfOperands(const ExprNode& node, Spans& spans);

  Evaluator evaluator_;
  std::unordered_map<const ExprNode*, Wide> observed_;
  int64_t symbols_bound_ = 0;
};

}  // namespace shapeproof
