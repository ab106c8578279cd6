#include "engine/prove/audit/remainder_cases.h"

#include <map>
#include <utility>

#include "engine/prove/audit/step_statement.h"

namespace shapeproof {
namespace {

constexpr Wide kMaxCases = 256;

// For each symbol, by its id, a common multiple of what it is divided by.
using Periods = std::map<int, std::pair<const ExprNode*, Wide>>;

void AddPeriods(const Expr& formula, Periods& periods) {
  for (const Expr& part : formula.args()) AddPeriods(part, periods);
  if (formula.kind() != ExprKind::kDiv || formula.symbols().size() != 1) return;
  const Wide divisor = formula.args()[1].constant().value_or(0);
  if (divisor < 2 || divisor > kMaxCases) return;
  const ExprNode* symbol = formula.symbols()[0];
  Wide& period = periods.try_emplace(symbol->id, symbol, 1).first->second.second;
  const Wide multiple = period / Gcd(period, divisor) * divisor;
  if (multiple <= kMaxCases) period = multiple;
}

}  // namespace

std::string RemainderCases(const std::vector<Expr>& formulas, SmtLibTerms& terms) {
  Periods periods;
  for (const Expr& formula : formulas) AddPeriods(formula, periods);
  std::string text;
  for (const auto& [id, entry] : periods) {
    const auto& [symbol, period] = entry;
    const std::string remainder = SmtCall("mod", terms.Number(Expr(symbol)), ToString(period));
    std::string cases;
    for (Wide value = 0; value < period; ++value) cases += SmtCall("=", remainder, ToString(value));
    text += SmtCall("or", cases);
  }
  return text;
}

}  // namespace shapeproof
