// The normal form of comparisons and of boolean operators.

#include <algorithm>
#include <utility>

#include "solver/expr.h"
#include "solver/journal.h"
#include "solver/polynomial.h"

namespace shapeproof {
namespace {

using Op = ProofStep::Op;

Cond Make(ExprKind kind, const Expr& operand) { return Cond(ExprPool::Intern(kind, {operand})); }

// Turns a test of a select into tests of its branches when one of them is decided, so that a
// boolean which was stored as 0 or 1 reads as the condition that it came from.
std::optional<Cond> TestBranches(const Affine& tested, Cond (*test)(const Expr&)) {
  if (tested.core.kind() != ExprKind::kSelect) return std::nullopt;
  const std::vector<Expr>& parts = tested.core.args();
  if (!parts[1].constant() && !parts[2].constant()) return std::nullopt;
  const Cond choice(parts[0]);
  const Cond yes = test(parts[1] * tested.scale + tested.offset);
  const Cond no = test(parts[2] * tested.scale + tested.offset);
  if (yes.IsTrue()) return choice || no;
  if (no.IsTrue()) return !choice || yes;
  return (choice && yes) || (!choice && no);
}

Cond NonNegative(const Expr& value) {
  if (value.range().low >= 0) return true;
  if (value.range().high < 0) return false;
  const Affine affine(value);
  if (const std::optional<Cond> split = TestBranches(affine, NonNegative)) return *split;
  const Wide size = Magnitude(affine.scale);
  const Expr side = affine.scale > 0 ? affine.core : -affine.core;
  const Wide offset = FloorDiv(affine.offset, size);
  if (affine.core.kind() == ExprKind::kDiv && affine.core.args()[1].constant()) {
    // a / c >= k is a >= c * k, and a / c <= k is a < c * (k + 1).
    const Expr& a = affine.core.args()[0];
    const Expr& c = affine.core.args()[1];
    return affine.scale > 0 ? a >= c * -offset : a < c * (offset + 1);
  }
  return Make(ExprKind::kNonNegative, side + offset);
}

// A factor that is never 0 and is in every term does not change whether their sum is 0.
std::optional<Expr> WithoutNonzeroFactor(const Expr& value) {
  const Polynomial terms(value);
  if (terms.terms().empty()) return std::nullopt;
  for (const ExprNode* factor : terms.terms().rbegin()->first) {
    if (factor->range.Contains(0)) continue;
    if (const std::optional<Expr> rest = ExactQuotient(value, Expr(factor))) return rest;
  }
  return std::nullopt;
}

Cond Zero(const Expr& value) {
  if (!value.range().Contains(0)) return false;
  if (value.constant()) return true;
  const Affine affine(value);
  if (affine.offset % affine.scale != 0) return false;
  if (const std::optional<Cond> split = TestBranches(affine, Zero)) return *split;
  if (const std::optional<Expr> rest = WithoutNonzeroFactor(value)) return Zero(*rest);
  return Make(ExprKind::kZero, affine.core + affine.offset / affine.scale);
}

Cond Join(ExprKind kind, const std::vector<Cond>& conditions) {
  const bool neutral = kind == ExprKind::kAnd;
  std::vector<Expr> parts;
  for (const Cond& condition : conditions) {
    const Expr& part = condition.expr();
    if (part.Is(neutral ? 0 : 1)) return !neutral;
    if (part.kind() == kind) {
      parts.insert(parts.end(), part.args().begin(), part.args().end());
    } else if (!part.constant()) {
      parts.push_back(part);
    }
  }
  std::sort(parts.begin(), parts.end(), ComesBefore);
  const auto same = [](const Expr& a, const Expr& b) { return a.Is(b); };
  parts.erase(std::unique(parts.begin(), parts.end(), same), parts.end());
  if (parts.empty()) return neutral;
  if (parts.size() == 1) return Cond(parts[0]);
  for (const Expr& part : parts) {
    if (part.kind() != ExprKind::kNonZero && part.kind() != ExprKind::kNonNegative) continue;
    const Expr opposite = (!Cond(part)).expr();
    if (std::binary_search(parts.begin(), parts.end(), opposite, ComesBefore) &&
        !opposite.overflowed()) {
      return !neutral;
    }
  }
  return Cond(ExprPool::Intern(kind, std::move(parts)));
}

Cond JournaledJoin(ExprKind kind, const std::vector<Cond>& conditions) {
  Journal* const journal = Journal::Current();
  if (journal == nullptr) return Join(kind, conditions);
  const Cond result = Unjournaled([&] { return Join(kind, conditions); });
  std::vector<Expr> operands;
  operands.reserve(conditions.size());
  for (const Cond& condition : conditions) operands.push_back(condition.expr());
  journal->Add(kind == ExprKind::kAnd ? Op::kAll : Op::kAny, std::move(operands), result.expr());
  return result;
}

Cond Negate(const Cond& a) {
  const Expr& expr = a.expr();
  switch (expr.kind()) {
    case ExprKind::kConstant:
      return a.IsFalse();
    case ExprKind::kNonNegative:
      return Make(ExprKind::kNonNegative, -1 - expr.args()[0]);
    case ExprKind::kZero:
      return Make(ExprKind::kNonZero, expr.args()[0]);
    case ExprKind::kNonZero:
      return Make(ExprKind::kZero, expr.args()[0]);
    case ExprKind::kAnd:
    case ExprKind::kOr: {
      std::vector<Cond> negated;
      for (const Expr& part : expr.args()) negated.push_back(!Cond(part));
      return expr.kind() == ExprKind::kAnd ? AnyOf(negated) : AllOf(negated);
    }
    default:
      return Cond(Expr::Overflow());
  }
}

}  // namespace

Cond operator==(const Expr& a, const Expr& b) {
  return Cond(Journaled(Op::kEqual, {a, b}, [&] { return Zero(a - b).expr(); }));
}

Cond operator>=(const Expr& a, const Expr& b) {
  return Cond(Journaled(Op::kAtLeast, {a, b}, [&] { return NonNegative(a - b).expr(); }));
}

Cond operator>(const Expr& a, const Expr& b) {
  return Cond(Journaled(Op::kAbove, {a, b}, [&] { return NonNegative(a - b - 1).expr(); }));
}

Cond operator!(const Cond& a) {
  return Cond(Journaled(Op::kNot, {a.expr()}, [&] { return Negate(a).expr(); }));
}

Cond operator!=(const Expr& a, const Expr& b) { return !(a == b); }
Cond operator<=(const Expr& a, const Expr& b) { return b >= a; }
Cond operator<(const Expr& a, const Expr& b) { return b > a; }
Cond operator&&(const Cond& a, const Cond& b) { return AllOf({a, b}); }
Cond operator||(const Cond& a, const Cond& b) { return AnyOf({a, b}); }
Cond AllOf(const std::vector<Cond>& conditions) {
  return JournaledJoin(ExprKind::kAnd, conditions);
}
Cond AnyOf(const std::vector<Cond>& conditions) { return JournaledJoin(ExprKind::kOr, conditions); }

}  // namespace shapeproof
