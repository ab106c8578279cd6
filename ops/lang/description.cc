// The part of the interpreter that puts an obligation in a form that people read.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/lang/claim.h"
#include "ops/lang/interpreter.h"

namespace shapeproof {
namespace {

const std::map<std::string, std::string>& Wordings() {
  static const auto* const wordings = new std::map<std::string, std::string>{
      {"==", ""},          {"!=", "other than "}, {"<", "below "},  {"<=", "at most "},
      {">", "more than "}, {">=", "at least "},   {"in", "one of "}};
  return *wordings;
}

}  // namespace

Term Interpreter::Pinned(const Term& term) const {
  if (term.kind() == TermKind::kVariable && term.name() != OutputCount().name()) {
    const auto found = variables_.find(term.name());
    if (found != variables_.end()) return found->second;
  }
  // An inner loop may reuse the name, and what a name stands for is not printed.
  if (term.kind() == TermKind::kForAll || term.kind() == TermKind::kNamed) return term;
  std::vector<Term> args;
  for (const Term& arg : term.args()) args.push_back(Pinned(arg));
  return term.WithArgs(std::move(args));
}

// Without a message of its own, a condition is quoted, with the values of what it compares.
absl::StatusOr<Message> Interpreter::Describe(const Constraint& constraint, const Term& term) {
  if (term.kind() == TermKind::kSaying) {
    SP_ASSIGN_OR_RETURN(const std::vector<Datum> values, EvaluateAll(term.args(), 1));
    return Message(term.name(), values);
  }
  const Term pinned = Pinned(term);
  const bool explained = !constraint.explanation.empty();
  if (const auto wording = Wordings().find(term.name());
      !explained && term.kind() == TermKind::kInfix && wording != Wordings().end() &&
      term.args()[0].kind() != TermKind::kLiteral) {
    SP_ASSIGN_OR_RETURN(const std::vector<Datum> sides, EvaluateAll(term.args(), 0));
    const bool is_named = term.args()[1].kind() != TermKind::kLiteral;
    return Message("{} is {}, but must be {}{}{}",
                   {ToString(pinned.args()[0]), sides[0], wording->second,
                    is_named ? ToString(pinned.args()[1]) + ", which is " : "", sides[1]});
  }
  std::string format = "{}";
  std::vector<Datum> values = {explained ? constraint.explanation : "needs " + ToString(pinned)};
  std::vector<std::string> seen;
  for (const Term& part : term.kind() == TermKind::kOr ? pinned.args() : std::vector{pinned}) {
    if (part.kind() != TermKind::kInfix) continue;
    for (const Term& side : part.args()) {
      const std::string name = ToString(side);
      const absl::StatusOr<Datum> value = Evaluate(side);
      if (!value.ok() || side.kind() == TermKind::kLiteral) continue;
      if (std::find(seen.begin(), seen.end(), name) != seen.end()) continue;
      format += seen.empty() ? ", but {} is {}" : " and {} is {}";
      seen.push_back(name);
      values.insert(values.end(), {name, *value});
    }
  }
  return Message(format, values);
}

// It evaluates just the parts that Evaluate does.
absl::StatusOr<Claim> Interpreter::ReadClaim(const Term& term) {
  using Kind = Claim::Kind;
  const std::vector<Term>& args = term.args();
  std::vector<Claim> parts;
  const auto read = [&](const Term& part) -> absl::Status {
    SP_ASSIGN_OR_RETURN(parts.emplace_back(), ReadClaim(part));
    return absl::OkStatus();
  };
  switch (term.kind()) {
    case TermKind::kSaying:
    case TermKind::kNamed:
      return ReadClaim(args[0]);
    case TermKind::kNot:
      SP_RETURN_IF_ERROR(read(args[0]));
      return Claim::Join(Kind::kNot, std::move(parts));
    case TermKind::kForAll:
      SP_RETURN_IF_ERROR(Iterate(term, [&] { return read(args[3]); }));
      return Claim::Join(Kind::kAll, std::move(parts));
    case TermKind::kAnd:
    case TermKind::kOr: {
      const bool all = term.kind() == TermKind::kAnd;
      for (const Term& part : args) {
        Cond value = false;
        SP_RETURN_IF_ERROR(Evaluate(part, value));
        SP_RETURN_IF_ERROR(read(part));
        if (all ? value.IsFalse() : value.IsTrue()) break;
      }
      return Claim::Join(all ? Kind::kAll : Kind::kAny, std::move(parts));
    }
    case TermKind::kIf:
      if (bool taken = false; Evaluate(args[0], taken).ok()) return ReadClaim(args[taken ? 1 : 2]);
      break;
    default:
      break;
  }
  Cond whole = false;
  SP_RETURN_IF_ERROR(Evaluate(term, whole));
  if (term.kind() != TermKind::kInfix) {
    return Claim::Other(whole, whole.expr().constant() ? ToString(Pinned(term)) : "");
  }
  SP_ASSIGN_OR_RETURN(const std::vector<Datum> values, EvaluateAll(args, 0));
  const auto side = [&](size_t i) {
    return Claim::Side{std::get<Expr>(values[i]),
                       args[i].kind() == TermKind::kLiteral ? "" : ToString(Pinned(args[i]))};
  };
  if (std::holds_alternative<Expr>(values[0]) && std::holds_alternative<Expr>(values[1])) {
    return Claim::Compare(side(0), term.name(), side(1));
  }
  const auto* left = std::get_if<Exprs>(&values[0]);
  const auto* right = std::get_if<Exprs>(&values[1]);
  if (left == nullptr || right == nullptr || left->size() != right->size() || term.name() != "==") {
    return Claim::Other(
        whole, absl::StrCat(ToString(values[0]), " ", term.name(), " ", ToString(values[1])));
  }
  parts.reserve(left->size());
  for (size_t i = 0; i < left->size(); ++i) {
    parts.push_back(Claim::Compare({(*left)[i]}, "==", {(*right)[i]}));
  }
  return Claim::Join(Kind::kAll, std::move(parts));
}

}  // namespace shapeproof
