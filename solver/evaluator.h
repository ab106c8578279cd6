#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "solver/expr.h"

namespace shapeproof {

// Computes expressions of one pool at given values of their symbols, each node once. It builds no
// expression and shares no code with the normal form, so it can confirm what the solver says.
class Evaluator {
 public:
  // Forgets every symbol's value.
  void Reset() { ++epoch_; }
  // A symbol is bound once between resets.
  void Bind(const ExprNode* symbol, Wide value);

  // Empty if a symbol that it needs is unbound, or a value is too large for Wide.
  std::optional<Wide> Value(const Expr& expr);
  bool Holds(const Cond& condition) { return Value(condition.expr()) == 1; }

 private:
  struct Slot {
    Wide value = 0;
    uint64_t epoch = 0;
  };

  std::optional<Wide> Compute(const ExprNode& node);

  std::vector<Slot> slots_;  // By node id.
  uint64_t epoch_ = 1;
};

}  // namespace shapeproof
