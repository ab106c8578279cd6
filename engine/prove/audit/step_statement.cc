#include "engine/prove/audit/step_statement.h"

#include <algorithm>
#include <array>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

using Op = ProofStep::Op;

bool GivesTruth(const ProofStep& step) {
  if (step.op == Op::kReplace || step.op == Op::kSimplify)
    return step.operands[0].kind() >= ExprKind::kNonNegative;
  return step.op >= Op::kEqual;
}

std::string Operation(const ProofStep& step, SmtLibTerms& terms) {
  const std::vector<Expr>& operands = step.operands;
  const auto number = [&](size_t i) { return terms.Number(operands[i]); };
  const auto truth = [&](size_t i) { return terms.Truth(Cond(operands[i])); };
  const auto binary = [&](const char* function) { return SmtCall(function, number(0), number(1)); };
  std::string text;
  switch (step.op) {
    case Op::kAdd:
      return binary("+");
    case Op::kSubtract:
      return binary("-");
    case Op::kMultiply:
      return binary("*");
    case Op::kLinear:
      for (size_t i = 1; i < operands.size(); i += 2)
        text += SmtCall("*", number(i), number(i + 1));
      return SmtCall("+", number(0), text);
    case Op::kDivide:
    case Op::kRemainder:
      return terms.Division(operands[0], operands[1], step.op == Op::kRemainder);
    case Op::kMin:
    case Op::kMax:
      return SmtCall("ite", binary(step.op == Op::kMin ? "<=" : ">="), number(0), number(1));
    case Op::kSelect:
      return SmtCall("ite", truth(0), number(1), number(2));
    case Op::kEqual:
      return binary("=");
    case Op::kAtLeast:
      return binary(">=");
    case Op::kAbove:
      return binary(">");
    case Op::kNot:
      return SmtCall("not", truth(0));
    case Op::kAll:
    case Op::kAny:
      for (size_t i = 0; i < operands.size(); ++i) absl::StrAppend(&text, " ", truth(i));
      // SMT-LIB wants two operands at least.
      return step.op == Op::kAll ? SmtCall("and true true", text) : SmtCall("or false false", text);
    case Op::kWithin:
      return SmtCall("and", operands[1].Is(-kInfinity) ? "true" : binary(">="),
                     operands[2].Is(kInfinity) ? "true" : SmtCall("<=", number(0), number(2)));
    case Op::kExactQuotient:
    case Op::kReplace:
    case Op::kSimplify:
    case Op::kProve:
      break;
  }
  return GivesTruth(step) ? truth(0) : number(0);
}

}  // namespace

std::optional<std::string> SmtTerm(const ProofStep& step, SmtLibTerms& terms) {
  if (std::ranges::any_of(step.operands, std::mem_fn(&Expr::overflowed))) return std::nullopt;
  const std::string operation = Operation(step, terms);
  std::string result =
      GivesTruth(step) ? terms.Truth(Cond(step.result)) : terms.Number(step.result);
  if (step.op == Op::kExactQuotient) result = SmtCall("*", result, terms.Number(step.operands[1]));
  return SmtCall("=", operation, result);
}

std::string ToString(const ProofStep& step) {
  constexpr std::array kNames = {"add",       "subtract",       "multiply", "linear", "divide",
                                 "remainder", "exact_quotient", "min",      "max",    "select",
                                 "equal",     "at_least",       "above",    "not",    "all",
                                 "any",       "replace",        "simplify", "prove",  "within"};
  static_assert(kNames.size() == static_cast<size_t>(Op::kWithin) + 1);
  const auto append = [](std::string* out, const Expr& operand) { *out += ToString(operand); };
  return absl::StrCat(kNames[static_cast<size_t>(step.op)], "(",
                      absl::StrJoin(step.operands, ", ", append), ") gives ",
                      GivesTruth(step) ? ToString(Cond(step.result)) : ToString(step.result));
}

}  // namespace shapeproof
