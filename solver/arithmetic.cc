// The normal form of sums, products, min, max and select.

#include <algorithm>

#include "solver/expr.h"
#include "solver/journal.h"
#include "solver/polynomial.h"

namespace shapeproof {
namespace {

using Op = ProofStep::Op;

Expr AddScaled(const Expr& a, const Expr& b, Wide scale) {
  if (a.constant() && b.constant()) {
    return Expr::OrOverflow(CheckedAdd(a.constant(), CheckedMul(b.constant(), scale)));
  }
  Polynomial sum(a);
  sum.AddMultiple(Polynomial(b), {}, scale);
  return sum.Build();
}

Expr Extremum(ExprKind kind, const Expr& a, const Expr& b) {
  const bool least = kind == ExprKind::kMin;
  const Interval difference = (a - b).range();
  if (difference.high <= 0) return least ? a : b;
  if (difference.low >= 0) return least ? b : a;
  return ExprPool::Intern(kind, {std::min(a, b, ComesBefore), std::max(a, b, ComesBefore)});
}

// The branch that `expr` takes once `condition` is known to be `holds`.
Expr Given(const Expr& expr, const Cond& condition, bool holds) {
  const bool same_test = expr.kind() == ExprKind::kSelect && expr.args()[0].Is(condition.expr());
  return same_test ? expr.args()[holds ? 1 : 2] : expr;
}

Expr Multiply(const Expr& a, const Expr& b) {
  if (a.constant() && b.constant()) return Expr::OrOverflow(CheckedMul(a.constant(), b.constant()));
  if (a.overflowed() || b.overflowed()) return Expr::Overflow();
  const Polynomial left(a);
  const Polynomial right(b);
  Polynomial product;
  for (const auto& [monomial, coefficient] : right.terms()) {
    product.AddMultiple(left, monomial, coefficient);
  }
  return product.Build();
}

Expr Choose(const Cond& condition, const Expr& then, const Expr& otherwise) {
  if (condition.IsTrue()) return then;
  if (condition.IsFalse()) return otherwise;
  if (condition.expr().kind() == ExprKind::kNonZero) return Choose(!condition, otherwise, then);
  const Expr yes = Given(then, condition, true);
  const Expr no = Given(otherwise, condition, false);
  if (yes.Is(no)) return yes;
  // select(a == b, a, b) is b.
  if (condition.expr().kind() == ExprKind::kZero && (yes == no).expr().Is(condition.expr())) {
    return no;
  }
  return ExprPool::Intern(ExprKind::kSelect, {condition.expr(), yes, no});
}

}  // namespace

Expr operator+(const Expr& a, const Expr& b) {
  return Journaled(Op::kAdd, {a, b}, [&] { return AddScaled(a, b, 1); });
}

Expr operator-(const Expr& a, const Expr& b) {
  return Journaled(Op::kSubtract, {a, b}, [&] { return AddScaled(a, b, -1); });
}

Expr operator-(const Expr& a) { return 0 - a; }

Expr operator*(const Expr& a, const Expr& b) {
  return Journaled(Op::kMultiply, {a, b}, [&] { return Multiply(a, b); });
}

Expr Min(const Expr& a, const Expr& b) {
  return Journaled(Op::kMin, {a, b}, [&] { return Extremum(ExprKind::kMin, a, b); });
}

Expr Max(const Expr& a, const Expr& b) {
  return Journaled(Op::kMax, {a, b}, [&] { return Extremum(ExprKind::kMax, a, b); });
}

Expr Select(const Cond& condition, const Expr& then, const Expr& otherwise) {
  return Journaled(Op::kSelect, {condition.expr(), then, otherwise},
                   [&] { return Choose(condition, then, otherwise); });
}

}  // namespace shapeproof
