#include "solver/printer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace shapeproof {
namespace {

// From the loosest binding to the tightest.
enum Level { kOr, kAnd, kComparison, kSum, kProduct, kAtom };

struct Text {
  std::string text;
  Level level;
};

struct Term {
  Wide coefficient;
  Text factor;  // Empty for the constant term.
};

Text Print(const Expr& expr);

std::string At(Level level, const Text& inner) {
  return inner.level < level ? absl::StrCat("(", inner.text, ")") : inner.text;
}

std::string At(Level level, const Expr& expr) { return At(level, Print(expr)); }

Text Joined(const std::vector<Expr>& parts, const char* separator, Level level, Level part_level) {
  std::string text;
  for (const Expr& part : parts) {
    absl::StrAppend(&text, text.empty() ? "" : separator, At(part_level, part));
  }
  return {text, level};
}

size_t TermCount(const Expr& expr) {
  return expr.kind() == ExprKind::kSum ? expr.args().size() : expr.constant() ? 0 : 1;
}

// Takes k * (a - c * (a / c)) out of `sum`, as k * (a % c), where that leaves fewer terms.
std::optional<Term> TakeRemainder(Expr& sum) {
  if (sum.kind() != ExprKind::kSum) return std::nullopt;
  for (size_t i = 0; i < sum.args().size(); ++i) {
    const Expr quotient = sum.args()[i];
    if (quotient.kind() != ExprKind::kDiv || !quotient.args()[1].constant()) continue;
    const Wide c = quotient.args()[1].range().low;
    if (sum.node()->coefficients[i] % c != 0) continue;
    const Wide k = -sum.node()->coefficients[i] / c;
    const Expr rest = sum - k * (quotient.args()[0] - c * quotient);
    if (rest.overflowed() || TermCount(rest) + 1 >= TermCount(sum)) continue;
    sum = rest;
    return Term{k, {absl::StrCat(At(kProduct, quotient.args()[0]), " % ", ToString(c)), kProduct}};
  }
  return std::nullopt;
}

std::vector<Term> TermsOf(Expr sum) {
  std::vector<Term> terms;
  while (std::optional<Term> remainder = TakeRemainder(sum)) terms.push_back(*remainder);
  if (sum.kind() == ExprKind::kSum) {
    for (size_t i = 0; i < sum.args().size(); ++i) {
      terms.push_back({sum.node()->coefficients[i], Print(sum.args()[i])});
    }
    sum = sum.node()->constant;
  }
  if (!sum.constant()) {
    terms.push_back({1, Print(sum)});
  } else if (!sum.Is(0)) {
    terms.push_back({sum.range().low, {"", kAtom}});
  }
  return terms;
}

Text PrintTerms(std::vector<Term> terms) {
  if (terms.empty()) return {"0", kAtom};
  if (terms.size() == 1 && terms[0].coefficient == 1 && !terms[0].factor.text.empty()) {
    return terms[0].factor;
  }
  std::stable_partition(terms.begin(), terms.end(),
                        [](const Term& term) { return term.coefficient > 0; });
  std::string text;
  for (const auto& [coefficient, factor] : terms) {
    const bool leading_minus = text.empty() && coefficient < 0;
    if (!text.empty() || leading_minus) {
      text += leading_minus ? "-" : coefficient < 0 ? " - " : " + ";
    }
    const std::string size = ToString(Magnitude(coefficient));
    // 2 * h / 3 and -h / 3 would both divide last.
    const bool divides = factor.text.find_first_of("/%") != std::string::npos;
    const std::string operand = At(divides ? kAtom : kProduct, factor);
    if (factor.text.empty()) {
      text += size;
    } else if (size != "1") {
      absl::StrAppend(&text, size, " * ", operand);
    } else {
      text += leading_minus ? operand : factor.text;
    }
  }
  return {text, terms.size() == 1 ? kProduct : kSum};
}

// `operand` against 0, with the terms moved so that both sides read as positive.
Text PrintComparison(const Expr& operand, const char* relation, const char* mirrored) {
  std::vector<Term> left;
  std::vector<Term> right;
  std::vector<Term> terms = TermsOf(operand);
  const bool mirror = std::none_of(terms.begin(), terms.end(), [](const Term& term) {
    return term.coefficient > 0 && !term.factor.text.empty();
  });
  for (Term& term : terms) {
    if (mirror) term.coefficient = -term.coefficient;
    const bool constant = term.factor.text.empty();
    if (term.coefficient > 0 && (!constant || !right.empty())) {
      left.push_back(term);
    } else {
      right.push_back({-term.coefficient, term.factor});
    }
  }
  return {absl::StrCat(PrintTerms(left).text, " ", mirror ? mirrored : relation, " ",
                       PrintTerms(right).text),
          kComparison};
}

// Spells out what a zero divisor gives, since a reader's own evaluator would fail on it.
Text PrintDivision(const Expr& expr) {
  const bool remainder = expr.kind() == ExprKind::kMod;
  const Expr& divisor = expr.args()[1];
  const std::string dividend = At(kProduct, expr.args()[0]);
  const std::string text = absl::StrCat(dividend, remainder ? " % " : " / ", At(kAtom, divisor));
  if (!divisor.range().Contains(0)) return {text, kProduct};
  return {absl::StrCat("select(", At(kSum, divisor), " == 0, ", remainder ? dividend : "0", ", ",
                       text, ")"),
          kAtom};
}

Text Print(const Expr& expr) {
  const auto call = [&](const char* name) {
    return Text{absl::StrCat(name, "(", Joined(expr.args(), ", ", kOr, kOr).text, ")"), kAtom};
  };
  switch (expr.kind()) {
    case ExprKind::kConstant:
      return {ToString(expr.range().low), kAtom};
    case ExprKind::kSymbol:
      return {QuoteName(expr.node()->name), kAtom};
    case ExprKind::kSum:
      return PrintTerms(TermsOf(expr));
    case ExprKind::kProduct:
      return Joined(expr.args(), " * ", kProduct, kAtom);
    case ExprKind::kDiv:
    case ExprKind::kMod:
      return PrintDivision(expr);
    case ExprKind::kMin:
      return call("min");
    case ExprKind::kMax:
      return call("max");
    case ExprKind::kSelect:
      return call("select");
    case ExprKind::kNonNegative:
      return PrintComparison(expr.args()[0], ">=", "<=");
    case ExprKind::kZero:
      return PrintComparison(expr.args()[0], "==", "==");
    case ExprKind::kNonZero:
      return PrintComparison(expr.args()[0], "!=", "!=");
    case ExprKind::kAnd:
      return Joined(expr.args(), " && ", kAnd, kComparison);
    case ExprKind::kOr:
      return Joined(expr.args(), " || ", kOr, kComparison);
    case ExprKind::kOverflow:
      break;
  }
  return {"?", kAtom};
}

}  // namespace

std::string ToString(const Expr& expr) { return Print(expr).text; }

std::string ToString(const Cond& condition) {
  if (condition.expr().constant()) return condition.IsTrue() ? "true" : "false";
  return ToString(condition.expr());
}

std::string QuoteName(const std::string& name) {
  const auto is_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const bool identifier = !name.empty() && !absl::ascii_isdigit(name[0]) &&
                          std::all_of(name.begin(), name.end(), is_word) && name != "true" &&
                          name != "false";
  return identifier ? name : absl::StrCat("`", absl::StrReplaceAll(name, {{"`", "``"}}), "`");
}

}  // namespace shapeproof
