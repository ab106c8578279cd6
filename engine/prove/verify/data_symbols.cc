#include "engine/prove/verify/data_symbols.h"

#include <algorithm>

namespace shapeproof {

std::vector<const ExprNode*> DataSymbols::symbols() const {
  std::vector<const ExprNode*> symbols;
  symbols.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) symbols.push_back(entry.symbol);
  return symbols;
}

bool DataSymbols::OccurIn(const Expr& expr) const {
  return std::any_of(expr.symbols().begin(), expr.symbols().end(),
                     [&](const ExprNode* symbol) { return entries_.contains(symbol->id); });
}

bool DataSymbols::ContentsDecide(const Expr& expr) const {
  return OccurIn(expr) && std::ranges::all_of(expr.symbols(), [&](const ExprNode* symbol) {
           const auto entry = entries_.find(symbol->id);
           return entry == entries_.end() || entry->second.from_contents;
         });
}

Expr DataSymbols::Bound(const Expr& expr, bool upper) const {
  if (!OccurIn(expr)) return expr;
  const std::vector<Expr>& args = expr.args();
  const auto non_negative = [](const Expr& factor) { return factor.range().low >= 0; };
  switch (expr.kind()) {
    case ExprKind::kSymbol: {
      const Entry& entry = entries_.at(expr.node()->id);
      return Bound(upper ? entry.high : entry.low, upper);
    }
    case ExprKind::kSum: {
      Expr total = expr.node()->constant;
      for (size_t i = 0; i < args.size(); ++i) {
        const Wide factor = expr.node()->coefficients[i];
        total = total + Bound(args[i], upper == (factor > 0)) * factor;
      }
      return total;
    }
    case ExprKind::kProduct: {
      if (!std::all_of(args.begin(), args.end(), non_negative)) break;
      Expr product = 1;
      for (const Expr& factor : args) product = product * Max(Bound(factor, upper), 0);
      return product;
    }
    case ExprKind::kDiv:
      if (!args[1].constant()) break;
      return Bound(args[0], upper) / args[1];
    case ExprKind::kMin:
      return Min(Bound(args[0], upper), Bound(args[1], upper));
    case ExprKind::kMax:
      return Max(Bound(args[0], upper), Bound(args[1], upper));
    case ExprKind::kSelect:
      if (OccurIn(args[0]))
        return (upper ? Max : Min)(Bound(args[1], upper), Bound(args[2], upper));
      return Select(Cond(args[0]), Bound(args[1], upper), Bound(args[2], upper));
    default:
      break;
  }
  return Expr::OrOverflow(CheckedAdd(upper ? expr.range().high : expr.range().low, 0));
}

Cond DataSymbols::Weaken(const Cond& condition) const {
  const Expr& expr = condition.expr();
  if (!OccurIn(expr)) return condition;
  const Expr& operand = expr.args()[0];
  Cond weaker = true;
  if (expr.kind() == ExprKind::kNonNegative) {
    weaker = Bound(operand, true) >= 0;
  } else if (expr.kind() == ExprKind::kZero) {
    weaker = Weaken(operand >= 0) && Weaken(operand <= 0);
  } else if (expr.kind() == ExprKind::kNonZero) {
    weaker = Weaken(operand > 0) || Weaken(operand < 0);
  } else {
    std::vector<Cond> parts;
    for (const Expr& part : expr.args()) parts.push_back(Weaken(Cond(part)));
    weaker = expr.kind() == ExprKind::kAnd ? AllOf(parts) : AnyOf(parts);
  }
  return weaker.expr().overflowed() ? true : weaker;
}

}  // namespace shapeproof
