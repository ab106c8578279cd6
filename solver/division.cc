// The normal form of floor division.
//
// A remainder by a constant is written a - c * (a / c). Padding then cancels by algebra:
// h + (7 - h % 7) % 7 becomes 7 * ((h + 6) / 7), which 7 visibly divides.

#include "solver/expr.h"
#include "solver/journal.h"
#include "solver/polynomial.h"

namespace shapeproof {
namespace {

using Op = ProofStep::Op;

// The only factor of the only term that is a division by a constant, if there is just one.
const ExprNode* LoneDivision(const Polynomial& numerator) {
  const ExprNode* found = nullptr;
  for (const auto& [monomial, coefficient] : numerator.terms()) {
    if (monomial.size() != 1 || monomial[0]->kind != ExprKind::kDiv) continue;
    if (found != nullptr || !monomial[0]->args[1].constant()) return nullptr;
    found = monomial[0];
  }
  return found;
}

// For a numerator whose coefficients are all smaller than the divisor.
Expr DivideReduced(const Expr& numerator, Wide divisor) {
  if (numerator.constant() || numerator.overflowed()) return numerator / divisor;
  const Affine affine(numerator);
  // -a / c = -((a + c - 1) / c)
  if (affine.scale < 0) return -((divisor - 1 - numerator) / divisor);
  // (g * a + k) / (g * c) = (a + k / g) / c
  if (const Wide g = Gcd(affine.scale, divisor); g > 1) {
    return (affine.core * (affine.scale / g) + FloorDiv(affine.offset, g)) / (divisor / g);
  }
  // (a / b + r) / c = (a + b * r) / (b * c), and likewise for -(a / b) = (b - 1 - a) / b.
  const Polynomial terms(numerator);
  if (const ExprNode* inner = LoneDivision(terms)) {
    const Wide sign = terms.terms().at({inner});
    const Expr& a = inner->args[0];
    const Expr& b = inner->args[1];
    if (Magnitude(sign) == 1) {
      const Expr rest = numerator - sign * Expr(inner);
      return ((sign > 0 ? a : b - 1 - a) + b * rest) / (b * divisor);
    }
  }
  return ExprPool::Intern(ExprKind::kDiv, {numerator, divisor});
}

// (c * q + r) / c = q + r / c
Expr DivideByPositiveConstant(const Expr& a, Wide divisor) {
  const Polynomial numerator(a);
  Polynomial whole;
  Polynomial rest;
  for (const auto& [monomial, coefficient] : numerator.terms()) {
    const Wide quotient = monomial.empty() ? FloorDiv(coefficient, divisor) : coefficient / divisor;
    whole.Add(monomial, quotient);
    rest.Add(monomial, coefficient - quotient * divisor);
  }
  return whole.Build() + DivideReduced(rest.Build(), divisor);
}

// A factor of at least 1 that divides both, or 1.
Expr CommonFactor(const Expr& a, const Expr& b) {
  const Polynomial divisor(b);
  for (const ExprNode* factor : divisor.terms().begin()->first) {
    const Expr candidate(factor);
    if (factor->range.low > 0 && ExactQuotient(a, candidate) && ExactQuotient(b, candidate)) {
      return candidate;
    }
  }
  return 1;
}

std::optional<Expr> DivideExactly(const Expr& a, const Expr& b) {
  if (a.overflowed() || b.overflowed() || b.Is(0)) return std::nullopt;
  constexpr int kMaxSteps = 1024;
  const Polynomial divisor(b);
  const auto& [lead, lead_coefficient] = *divisor.terms().begin();
  Polynomial rest(a);
  Polynomial quotient;
  for (int step = 0; step < kMaxSteps && !rest.overflowed(); ++step) {
    if (rest.terms().empty()) return quotient.Build();
    const Wide coefficient = rest.terms().begin()->second;
    const auto monomial = DivideMonomial(rest.terms().begin()->first, lead);
    if (!monomial || coefficient % lead_coefficient != 0) break;
    quotient.Add(*monomial, coefficient / lead_coefficient);
    rest.AddMultiple(divisor, *monomial, -coefficient / lead_coefficient);
  }
  return std::nullopt;
}

Expr Divide(const Expr& a, const Expr& b) {
  if (a.overflowed() || b.overflowed()) return Expr::Overflow();
  if (const std::optional<Wide> divisor = b.constant()) {
    if (const std::optional<Wide> dividend = a.constant()) return FloorDiv(*dividend, *divisor);
    if (*divisor == 0) return 0;
    return *divisor > 0 ? DivideByPositiveConstant(a, *divisor) : -a / -b;
  }
  if (const std::optional<Expr> exact = ExactQuotient(a, b)) return Select(b == 0, 0, *exact);
  if (const Expr factor = CommonFactor(a, b); !factor.Is(1)) return (a / factor) / (b / factor);
  if (a.range().low >= 0 && (b - a).range().low > 0) return 0;
  return ExprPool::Intern(ExprKind::kDiv, {a, b});
}

}  // namespace

std::optional<Expr> ExactQuotient(const Expr& a, const Expr& b) {
  const std::optional<Expr> quotient = Unjournaled([&] { return DivideExactly(a, b); });
  Journal* const journal = Journal::Current();
  if (journal != nullptr && quotient) journal->Add(Op::kExactQuotient, {a, b}, *quotient);
  return quotient;
}

Expr operator/(const Expr& a, const Expr& b) {
  return Journaled(Op::kDivide, {a, b}, [&] { return Divide(a, b); });
}

Expr operator%(const Expr& a, const Expr& b) {
  const Expr quotient = a / b;
  const auto compute = [&] {
    return b.constant() ? a - b * quotient : ExprPool::Intern(ExprKind::kMod, {a, b});
  };
  if (b.constant() || (quotient.kind() == ExprKind::kDiv && !quotient.args()[1].constant())) {
    return Journaled(Op::kRemainder, {a, b}, compute);
  }
  return a - b * quotient;
}

Expr CeilDiv(const Expr& a, const Expr& b) { return -(-a / b); }

Expr TruncatingDiv(const Expr& a, const Expr& b) {
  const Cond rounds_down = (a >= 0 && b >= 0) || (a <= 0 && b <= 0);
  return rounds_down.IsTrue() ? a / b : Select(rounds_down, a / b, CeilDiv(a, b));
}

}  // namespace shapeproof
