#include "solver/z3_terms.h"

namespace shapeproof {

z3::expr Z3Terms::Number(const Expr& expr) {
  if (const std::optional<Wide> value = expr.constant()) {
    return context_.int_val(ToString(*value).c_str());
  }
  return Translated(*expr.node());
}

z3::expr Z3Terms::Truth(const Cond& condition) {
  const ExprNode* node = condition.expr().node();
  return node == nullptr ? context_.bool_val(condition.IsTrue()) : Translated(*node);
}

z3::expr Z3Terms::InRange(const ExprNode* symbol) {
  z3::expr inside = context_.bool_val(true);
  const z3::expr value = Translated(*symbol);
  if (symbol->range.low != -kInfinity) inside = inside && value >= Number(symbol->range.low);
  if (symbol->range.high != kInfinity) inside = inside && value <= Number(symbol->range.high);
  return inside;
}

z3::expr Z3Terms::Translated(const ExprNode& node) {
  if (const auto found = cache_.find(node.id); found != cache_.end()) return found->second;
  return cache_.emplace(node.id, Translate(node)).first->second;
}

// SMT-LIB's division is Euclidean, which is floor division only for a positive divisor.
z3::expr Z3Terms::Division(const ExprNode& node) {
  const bool remainder = node.kind == ExprKind::kMod;
  const z3::expr a = Number(node.args[0]);
  const z3::expr b = Number(node.args[1]);
  z3::expr by_positive = remainder ? z3::mod(a, b) : a / b;
  if (node.args[1].range().low > 0) return by_positive;
  const z3::expr by_negative = remainder ? -z3::mod(-a, -b) : -a / -b;
  return z3::ite(b > 0, by_positive, z3::ite(b < 0, by_negative, remainder ? a : Number(0)));
}

z3::expr Z3Terms::Translate(const ExprNode& node) {
  const auto arg = [&](size_t index) { return Number(node.args[index]); };
  z3::expr_vector parts(context_);
  switch (node.kind) {
    case ExprKind::kSymbol:
      // By id: names come from the model, and two symbols may share one.
      return context_.constant(context_.int_symbol(node.id), context_.int_sort());
    case ExprKind::kSum:
      parts.push_back(Number(node.constant));
      for (size_t i = 0; i < node.args.size(); ++i) {
        parts.push_back(Number(node.coefficients[i]) * arg(i));
      }
      return z3::sum(parts);
    case ExprKind::kProduct: {
      z3::expr product = arg(0);
      for (size_t i = 1; i < node.args.size(); ++i) product = product * arg(i);
      return product;
    }
    case ExprKind::kDiv:
    case ExprKind::kMod:
      return Division(node);
    case ExprKind::kMin:
      return z3::ite(arg(0) <= arg(1), arg(0), arg(1));
    case ExprKind::kMax:
      return z3::ite(arg(0) >= arg(1), arg(0), arg(1));
    case ExprKind::kSelect:
      return z3::ite(Truth(Cond(node.args[0])), arg(1), arg(2));
    case ExprKind::kNonNegative:
      return arg(0) >= 0;
    case ExprKind::kZero:
      return arg(0) == 0;
    case ExprKind::kNonZero:
      return arg(0) != 0;
    case ExprKind::kAnd:
    case ExprKind::kOr:
      for (const Expr& part : node.args) parts.push_back(Truth(Cond(part)));
      return node.kind == ExprKind::kAnd ? z3::mk_and(parts) : z3::mk_or(parts);
    case ExprKind::kConstant:
    case ExprKind::kOverflow:
      break;
  }
  throw z3::exception("the expression is too large");
}

}  // namespace shapeproof
