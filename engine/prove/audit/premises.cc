#include "engine/prove/audit/premises.h"

#include <algorithm>
#include <array>
#include <functional>

#include "engine/prove/audit/step_statement.h"

namespace shapeproof {
namespace {

// The ranges of a formula's parts are steps of their own.
std::optional<std::string> OfRange(const ProofStep& step, SmtLibTerms& terms) {
  const std::vector<Expr>& parts = step.operands[0].args();
  const auto is_size = [](const Expr& part) { return part.range().Within({0, kInfinity - 1}); };
  if (step.operands[0].kind() != ExprKind::kProduct || !std::ranges::all_of(parts, is_size)) {
    for (const Expr& part : parts) terms.Abstract(part);
    return SmtTerm(step, terms);
  }
  // A product of factors that are not negative grows with each.
  std::string lows;
  std::string highs;
  for (const Expr& part : parts) {
    absl::StrAppend(&lows, " ", terms.Number(part.range().low));
    absl::StrAppend(&highs, " ", terms.Number(part.range().high));
  }
  const Expr& high = step.operands[2];
  return SmtCall(
      "and", SmtCall(">=", SmtCall("*", lows), terms.Number(step.operands[1])),
      high.Is(kInfinity) ? "true" : SmtCall("<=", SmtCall("*", highs), terms.Number(high)));
}

// Equal fractions round alike: a / b is c / d if a * d is c * b. Ours is 0 if the divisor is.
std::string OfDivision(const ProofStep& step, SmtLibTerms& terms) {
  const bool is_fraction = step.result.kind() == ExprKind::kDiv;
  const std::string a = terms.Number(step.operands[0]);
  const std::string b = terms.Number(step.operands[1]);
  const std::string c = terms.Number(is_fraction ? step.result.args()[0] : step.result);
  const std::string d = terms.Number(is_fraction ? step.result.args()[1] : Expr(1));
  return SmtCall("ite", SmtCall("=", b, "0"), SmtCall("=", is_fraction ? d : c, "0"),
                 SmtCall("and", SmtCall("distinct", d, "0"),
                         SmtCall("=", SmtCall("*", a, d), SmtCall("*", c, b))));
}

bool EquatesTwoTerms(const Expr& condition) {
  return condition.kind() == ExprKind::kZero && condition.args()[0].kind() == ExprKind::kSum &&
         condition.args()[0].args().size() == 2;
}

// If 1 <= p <= s and 1 <= q <= t, then p * q is s * t just where p is s and q is t. Which terms
// those are is only guessed here.
std::optional<std::string> OfSplitProducts(const ProofStep& step, SmtLibTerms& terms) {
  if (!EquatesTwoTerms(step.operands[0]) || step.result.kind() != ExprKind::kAnd ||
      !std::ranges::all_of(step.result.args(), EquatesTwoTerms)) {
    return std::nullopt;
  }
  const Expr& difference = step.operands[0].args()[0];
  std::array<std::string, 2> factors;
  std::array<std::string, 2> is_smaller;
  std::string equalities;
  for (const Expr& equality : step.result.args()) {
    const ExprNode& sum = *equality.args()[0].node();
    const auto is_first = [&](const Expr& factor) { return factor.Is(sum.args[0]); };
    const size_t swap = std::ranges::any_of(difference.args()[0].args(), is_first) ? 0 : 1;
    std::array<std::string, 2> pair;
    for (const size_t i : {0, 1}) {
      pair[i ^ swap] =
          SmtCall("*", terms.Number(Magnitude(sum.coefficients[i])), terms.Number(sum.args[i]));
    }
    for (const size_t side : {0, 1}) {
      factors[side] += pair[side];
      is_smaller[side] += SmtCall("<= 1", pair[side], pair[1 - side]);
    }
    equalities += SmtCall("=", pair[0], pair[1]);
  }
  const auto differs_by = [&](size_t side) {
    return SmtCall("=", terms.Number(difference),
                   SmtCall("-", SmtCall("*", factors[side]), SmtCall("*", factors[1 - side])));
  };
  return SmtCall("and", SmtCall("or", differs_by(0), differs_by(1)),
                 SmtCall("or", SmtCall("and", is_smaller[0]), SmtCall("and", is_smaller[1])),
                 SmtCall("=", terms.Truth(Cond(step.result)), SmtCall("and", equalities)));
}

}  // namespace

std::optional<std::string> PremisesOf(const ProofStep& step, SmtLibTerms& terms) {
  using Op = ProofStep::Op;
  if (std::ranges::any_of(step.operands, std::mem_fn(&Expr::overflowed))) return std::nullopt;
  if (step.op == Op::kWithin) return OfRange(step, terms);
  if (step.op == Op::kDivide && !step.operands[1].constant()) return OfDivision(step, terms);
  if (step.op == Op::kReplace) return OfSplitProducts(step, terms);
  return std::nullopt;
}

}  // namespace shapeproof
