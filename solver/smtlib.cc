#include "solver/smtlib.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"

namespace shapeproof {
namespace {

// Longer terms get a name, so that a file grows with the graph of an expression and not its tree.
constexpr size_t kMaxInlineLength = 100;
constexpr size_t kMaxNameLength = 40;

std::string Apply(const char* function, const std::vector<std::string>& operands) {
  return absl::StrCat("(", function, " ", absl::StrJoin(operands, " "), ")");
}

// The id keeps it apart from other symbols and from SMT-LIB's own words.
std::string SymbolName(const ExprNode& symbol) {
  std::string name;
  for (const char c : symbol.name.substr(0, kMaxNameLength)) {
    name += absl::ascii_isalnum(c) ? c : '_';
  }
  return absl::StrCat(name.empty() || absl::ascii_isdigit(name[0]) ? "_" : "", name, "!",
                      symbol.id);
}

}  // namespace

std::string SmtLibTerms::Number(const Expr& expr) {
  const std::optional<Wide> value = expr.constant();
  if (!value) return Term(*expr.node());
  return *value < 0 ? Apply("-", {ToString(-*value)}) : ToString(*value);
}

std::string SmtLibTerms::Truth(const Cond& condition) {
  if (const ExprNode* node = condition.expr().node()) return Term(*node);
  return condition.IsTrue() ? "true" : "false";
}

void SmtLibTerms::Abstract(const Expr& expr) {
  const ExprNode* node = expr.node();
  if (node == nullptr || node->kind >= ExprKind::kNonNegative || terms_.contains(node->id)) return;
  terms_[node->id] = Declare(*node);
}

std::string SmtLibTerms::Declarations() const { return symbols_ + definitions_; }

std::string SmtLibTerms::Term(const ExprNode& node) {
  if (const auto found = terms_.find(node.id); found != terms_.end()) return found->second;
  std::string term = Spell(node);
  if (term.size() > kMaxInlineLength) {
    const std::string name = absl::StrCat("term!", node.id);
    const char* sort = node.kind >= ExprKind::kNonNegative ? "Bool" : "Int";
    absl::StrAppend(&definitions_, "(define-fun ", name, " () ", sort, " ", term, ")\n");
    term = name;
  }
  return terms_[node.id] = term;
}

// Ours rounds down and is total. SMT-LIB's is Euclidean, which agrees for a positive divisor.
std::string SmtLibTerms::Division(const Expr& dividend, const Expr& divisor, bool remainder) {
  const char* function = remainder ? "mod" : "div";
  const std::string a = Number(dividend);
  const std::string b = Number(divisor);
  std::string by_positive = Apply(function, {a, b});
  if (divisor.range().low > 0) return by_positive;
  const std::string mirrored = Apply(function, {Apply("-", {a}), Apply("-", {b})});
  return Apply("ite",
               {Apply(">", {b, "0"}), by_positive,
                Apply("ite", {Apply("<", {b, "0"}), remainder ? Apply("-", {mirrored}) : mirrored,
                              remainder ? a : "0"})});
}

std::string SmtLibTerms::Declare(const ExprNode& node) {
  std::vector<std::string> parts;
  std::string name = SymbolName(node);
  absl::StrAppend(&symbols_, "(declare-const ", name, " Int) ; ", Printable(node.name), "\n");
  if (node.range.low != -kInfinity) parts.push_back(Number(node.range.low));
  parts.push_back(name);
  if (node.range.high != kInfinity) parts.push_back(Number(node.range.high));
  if (parts.size() > 1) absl::StrAppend(&symbols_, Apply("assert", {Apply("<=", parts)}), "\n");
  return name;
}

std::string SmtLibTerms::Spell(const ExprNode& node) {
  const auto arg = [&](size_t index) { return Number(node.args[index]); };
  std::vector<std::string> parts;
  switch (node.kind) {
    case ExprKind::kSymbol:
      return Declare(node);
    case ExprKind::kSum:
      for (size_t i = 0; i < node.args.size(); ++i) {
        const Wide factor = node.coefficients[i];
        parts.push_back(factor == 1 ? arg(i) : Apply("*", {Number(factor), arg(i)}));
      }
      if (node.constant != 0) parts.push_back(Number(node.constant));
      return parts.size() == 1 ? parts[0] : Apply("+", parts);
    case ExprKind::kProduct:
      for (const Expr& factor : node.args) parts.push_back(Number(factor));
      return Apply("*", parts);
    case ExprKind::kDiv:
    case ExprKind::kMod:
      return Division(node.args[0], node.args[1], node.kind == ExprKind::kMod);
    case ExprKind::kMin:
    case ExprKind::kMax:
      parts = {arg(0), arg(1)};
      return Apply("ite",
                   {Apply(node.kind == ExprKind::kMin ? "<=" : ">=", parts), parts[0], parts[1]});
    case ExprKind::kSelect:
      return Apply("ite", {Truth(Cond(node.args[0])), arg(1), arg(2)});
    case ExprKind::kNonNegative:
      return Apply(">=", {arg(0), "0"});
    case ExprKind::kZero:
      return Apply("=", {arg(0), "0"});
    case ExprKind::kNonZero:
      return Apply("distinct", {arg(0), "0"});
    case ExprKind::kAnd:
    case ExprKind::kOr:
      for (const Expr& part : node.args) parts.push_back(Truth(Cond(part)));
      return Apply(node.kind == ExprKind::kAnd ? "and" : "or", parts);
    case ExprKind::kConstant:
    case ExprKind::kOverflow:
      break;
  }
  return "too-large";  // No solver accepts this.
}

}  // namespace shapeproof
