#include "engine/runtime/claim_ledger.h"

#include <algorithm>

namespace shapeproof {

Evaluator& ClaimLedger::Start() {
  evaluator_.Reset();
  observed_.clear();
  return evaluator_;
}

ClaimLedger::Reading ClaimLedger::Read(const Expr& formula, const Interval& allowed) {
  for (const ExprNode* symbol : formula.symbols()) {
    const auto seen = observed_.find(symbol);
    if (seen != observed_.end() && !HasValue(symbol) && !Bind(symbol, seen->second)) {
      return Reading::kBroken;
    }
  }
  if (IsOpen(formula) && allowed.IsPoint() && !Solve(formula, allowed.low)) return Reading::kBroken;
  if (const std::optional<Wide> value = evaluator_.Value(formula)) {
    return allowed.Contains(*value) ? Reading::kHolds : Reading::kBroken;
  }
  if (!IsOpen(formula)) return Reading::kTooLarge;
  Spans spans;
  return Intersect(Span(formula, spans), allowed).IsEmpty() ? Reading::kBroken : Reading::kOpen;
}

bool ClaimLedger::Bind(const ExprNode* symbol, Wide value) {
  evaluator_.Bind(symbol, value);
  ++symbols_bound_;
  return symbol->range.Contains(value);
}

bool ClaimLedger::IsOpen(const Expr& formula) {
  return !std::ranges::all_of(formula.symbols(), [&](const ExprNode* s) { return HasValue(s); }) &&
         !evaluator_.Value(formula);
}

bool ClaimLedger::Solve(const Expr& formula, Wide value) {
  const ExprNode& node = *formula.node();
  if (node.kind == ExprKind::kSymbol) return Bind(&node, value);
  if (node.kind == ExprKind::kSelect) {
    const std::optional<Wide> choice = evaluator_.Value(node.args[0]);
    if (!choice) return true;
    const Expr& chosen = node.args[*choice != 0 ? 1 : 2];
    return !IsOpen(chosen) || Solve(chosen, value);
  }
  const auto lacks_value = [&](const Expr& arg) { return !evaluator_.Value(arg); };
  return std::ranges::count_if(node.args, lacks_value) != 1 || SolveForOperand(node, value);
}

// Where the node's value leaves its one unknown operand no choice.
bool ClaimLedger::SolveForOperand(const ExprNode& node, Wide value) {
  const bool is_sum = node.kind == ExprKind::kSum;
  Expr unknown;
  std::optional<Wide> offset = is_sum ? node.constant : 0;
  std::optional<Wide> factor = 1;
  for (size_t i = 0; i < node.args.size(); ++i) {
    const std::optional<Wide> known = evaluator_.Value(node.args[i]);
    if (!known) unknown = node.args[i];
    if (is_sum && known) offset = CheckedAdd(offset, CheckedMul(known, node.coefficients[i]));
    if (is_sum && !known) factor = node.coefficients[i];
    if (!is_sum && known) factor = CheckedMul(factor, known);
  }
  if (!offset || !factor || !IsOpen(unknown)) return true;
  switch (node.kind) {
    case ExprKind::kSum:
    case ExprKind::kProduct:
      if (*factor == 0) return true;
      return (value - *offset) % *factor == 0 && Solve(unknown, (value - *offset) / *factor);
    case ExprKind::kMin:
    case ExprKind::kMax:
      // With two operands, `factor` is the other one.
      return value == *factor || Solve(unknown, value);
    case ExprKind::kZero:
    case ExprKind::kNonZero:
      return (value == 1) != (node.kind == ExprKind::kZero) || Solve(unknown, 0);
    default:
      return true;
  }
}

Interval ClaimLedger::Span(const Expr& formula, Spans& spans) {
  if (const auto done = spans.find(formula.node()); done != spans.end()) return done->second;
  if (const std::optional<Wide> value = evaluator_.Value(formula)) return {*value, *value};
  const Interval span = Intersect(formula.range(), SpanOfOperands(*formula.node(), spans));
  spans[formula.node()] = span;
  return span;
}

Interval ClaimLedger::SpanOfOperands(const ExprNode& node, Spans& spans) {
  const auto operand = [&](size_t i) { return Span(node.args[i], spans); };
  switch (node.kind) {
    case ExprKind::kSum: {
      Interval sum = {node.constant, node.constant};
      for (size_t i = 0; i < node.args.size(); ++i) {
        sum = sum + operand(i) * Interval{node.coefficients[i], node.coefficients[i]};
      }
      return sum;
    }
    case ExprKind::kProduct: {
      Interval product = {1, 1};
      for (size_t i = 0; i < node.args.size(); ++i) product = product * operand(i);
      return product;
    }
    case ExprKind::kDiv:
      return FloorDiv(operand(0), operand(1));
    case ExprKind::kMin:
      return {std::min(operand(0).low, operand(1).low), std::min(operand(0).high, operand(1).high)};
    case ExprKind::kMax:
      return {std::max(operand(0).low, operand(1).low), std::max(operand(0).high, operand(1).high)};
    case ExprKind::kSelect:
      if (operand(0).IsPoint()) return operand(operand(0).low != 0 ? 1 : 2);
      return Hull(operand(1), operand(2));
    default:
      return {};
  }
}

}  // namespace shapeproof
