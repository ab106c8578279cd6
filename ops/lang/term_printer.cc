#include "absl/strings/str_cat.h"
#include "ops/lang/term.h"

namespace shapeproof {
namespace {

// From the loosest binding to the tightest.
enum Level { kClause, kOr, kAnd, kComparison, kSum, kProduct, kAtom };

Level LevelOf(const Term& term) {
  switch (term.kind()) {
    case TermKind::kSaying:
      return LevelOf(term.args()[0]);
    case TermKind::kIf:
    case TermKind::kForAll:
    case TermKind::kElements:
      return kClause;
    case TermKind::kOr:
      return kOr;
    case TermKind::kAnd:
      return kAnd;
    case TermKind::kInfix:
      if (term.name() == "+" || term.name() == "-") return kSum;
      return term.name().find_first_of("*/%") == 0 ? kProduct : kComparison;
    default:
      return kAtom;
  }
}

std::string At(int level, const Term& term) {
  return LevelOf(term) < level ? absl::StrCat("(", ToString(term), ")") : ToString(term);
}

std::string Joined(const std::vector<Term>& terms, const std::string& separator, Level level) {
  std::string text;
  for (const Term& term : terms) {
    absl::StrAppend(&text, text.empty() ? "" : separator, At(level, term));
  }
  return text;
}

std::string CallText(const Term& call) {
  const std::vector<Term>& args = call.args();
  if (call.name() == "[]") return absl::StrCat(At(kAtom, args[0]), "[", ToString(args[1]), "]");
  if (call.name() == "-") return absl::StrCat("-", At(kAtom, args[0]));
  if (call.name().empty()) return absl::StrCat("[", Joined(args, ", ", kOr), "]");
  return absl::StrCat(call.name(), "(", Joined(args, ", ", kOr), ")");
}

}  // namespace

std::string ToString(const Term& term) {
  const std::vector<Term>& args = term.args();
  switch (term.kind()) {
    case TermKind::kLiteral:
      return ToString(term.literal());
    case TermKind::kWildcard:
      return absl::StrCat("?", term.name());
    case TermKind::kMember:
      return absl::StrCat(At(kAtom, args[0]), ".", term.name());
    case TermKind::kInfix:
      return absl::StrCat(At(LevelOf(term), args[0]), " ", term.name(), " ",
                          At(LevelOf(term) + 1, args[1]));
    case TermKind::kCall:
      return CallText(term);
    case TermKind::kNot:
      return absl::StrCat("!", At(kAtom, args[0]));
    case TermKind::kAnd:
    case TermKind::kOr:
      return Joined(args, absl::StrCat(" ", term.name(), " "), kComparison);
    case TermKind::kIf: {
      const std::string otherwise = ToString(args[2]);
      return absl::StrCat("if ", At(kOr, args[0]), " then ", At(kOr, args[1]),
                          otherwise == "true" ? "" : " else " + otherwise);
    }
    case TermKind::kForAll:
      return absl::StrCat("for ", ToString(args[1]), " <= ", args[0].name(), " < ",
                          ToString(args[2]), ": ", ToString(args[3]));
    case TermKind::kElements:
      return absl::StrCat("every element of ", ToString(args[0]), " ", term.name(), " ",
                          ToString(args[1]), args.size() > 2 ? " .. " + ToString(args[2]) : "");
    case TermKind::kDataSize:
      return absl::StrCat(term.name(), "<", ToString(args[0]), " .. ", ToString(args[1]), ">");
    case TermKind::kDataList:
      return ToString(args[1]);
    case TermKind::kSaying:
      return ToString(args[0]);
    default:
      return term.name();
  }
}

}  // namespace shapeproof
