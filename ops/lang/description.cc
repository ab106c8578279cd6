// The part of the interpreter that puts an obligation in a form that people read.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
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

bool IsComparison(const Term& term) {
  return term.kind() == TermKind::kInfix && Wordings().contains(term.name());
}

// Whether it is no more than arithmetic on operands and attributes, which the user knows by name.
bool IsReadable(const Term& term) {
  switch (term.kind()) {
    case TermKind::kCall:
      if (term.name() != "[]" && term.name() != "-" && !term.name().empty()) return false;
      [[fallthrough]];
    case TermKind::kInfix:
    case TermKind::kMember:
      return std::ranges::all_of(term.args(), IsReadable);
    case TermKind::kLiteral:
    case TermKind::kInput:
    case TermKind::kInputs:
    case TermKind::kAttribute:
    case TermKind::kVariable:
    case TermKind::kNamed:
      return true;
    default:
      return false;
  }
}

// Nothing for a literal, and for what only the rule's source could spell.
std::optional<std::string> NameOf(const Term& term) {
  if (term.kind() == TermKind::kLiteral || !IsReadable(term)) return std::nullopt;
  return absl::StrReplaceAll(ToString(term), {{".elements", ""}});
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

// Without a message of its own, a condition is put in words, with the values of what it compares.
absl::StatusOr<Message> Interpreter::Describe(const Constraint& constraint, const Term& term) {
  if (term.kind() == TermKind::kSaying) {
    SP_ASSIGN_OR_RETURN(const std::vector<Datum> values, EvaluateAll(term.args(), 1));
    return Message(term.name(), values);
  }
  const bool explained = !constraint.explanation.empty();
  const Term pinned = Pinned(term);
  const std::vector<Term> parts =
      term.kind() == TermKind::kOr ? pinned.args() : std::vector{pinned};
  std::string format;
  std::vector<Datum> values;
  // "A.shape[1] is 3, but must be at most B.rank, which is 2"
  for (size_t i = 0; !explained && i < parts.size() && std::ranges::all_of(parts, IsComparison);
       ++i) {
    const absl::StatusOr<std::vector<Datum>> sides = EvaluateAll(parts[i].args(), 0);
    if (!sides.ok()) continue;
    const std::optional<std::string> subject = NameOf(parts[i].args()[0]);
    const std::optional<std::string> limit = NameOf(parts[i].args()[1]);
    const char* but = parts.size() == 1 ? ", but" : " and";
    absl::StrAppend(&format, format.empty() ? "" : ", or else ", "{}{}", subject ? but : "",
                    " must be ", Wordings().at(parts[i].name()), "{}{}");
    values.insert(values.end(), {subject ? *subject + " is " : "", (*sides)[0],
                                 limit ? *limit + ", which is " : "", (*sides)[1]});
  }
  if (!format.empty()) return Message(format, values);

  const std::string op = constraint.id.substr(0, constraint.id.rfind('.'));
  format = "{}";
  values = {explained ? constraint.explanation
                      : absl::StrCat("the operands must meet what 'shapeproof ops ", op, "' says")};
  std::vector<std::string> seen;
  for (const Term& part : parts) {
    if (part.kind() != TermKind::kInfix) continue;
    for (const Term& side : part.args()) {
      const std::optional<std::string> name = NameOf(side);
      const absl::StatusOr<Datum> value = Evaluate(side);
      if (!name || !value.ok() || std::ranges::count(seen, *name) > 0) continue;
      format += seen.empty() ? ", but {} is {}" : " and {} is {}";
      seen.push_back(*name);
      values.insert(values.end(), {*name, *value});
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
