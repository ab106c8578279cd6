#include "engine/prove/explain/smt_script.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace shapeproof {
namespace {

using Kind = Claim::Kind;

constexpr size_t kMaxCommentLength = 500;

bool Overflows(const Claim& claim) {
  return claim.condition.expr().overflowed() ||
         std::any_of(claim.sides.begin(), claim.sides.end(),
                     [](const Claim::Side& side) { return side.value.overflowed(); }) ||
         std::any_of(claim.parts.begin(), claim.parts.end(), Overflows);
}

std::string Spell(const Claim& claim, SmtLibTerms& terms) {
  if (claim.kind == Kind::kOther) return terms.Truth(claim.condition);
  std::string text = claim.kind == Kind::kAll   ? "(and"
                     : claim.kind == Kind::kAny ? "(or"
                     : claim.kind == Kind::kNot ? "(not"
                     : claim.text == "=="       ? "(="
                     : claim.text == "!="       ? "(distinct"
                                                : "(" + claim.text;
  if (claim.sides.empty() && claim.parts.empty())
    return claim.kind == Kind::kAll ? "true" : "false";
  for (const Claim::Side& side : claim.sides) absl::StrAppend(&text, " ", terms.Number(side.value));
  for (const Claim& part : claim.parts) absl::StrAppend(&text, " ", Spell(part, terms));
  return text + ")";
}

std::string Comment(const std::string& text) {
  return absl::StrCat("; ", Printable(text.substr(0, kMaxCommentLength)), "\n");
}

}  // namespace

Claim ClaimOf(const Obligation& obligation) {
  return obligation.claim ? *obligation.claim : Claim::Other(obligation.condition);
}

std::optional<std::string> SmtTerm(const Claim& claim, SmtLibTerms& terms) {
  if (Overflows(claim)) return std::nullopt;
  return Spell(claim, terms);
}

std::optional<std::string> SmtScript(const Decided& decided) {
  const Obligation& obligation = decided.obligation;
  const Claim claim = ClaimOf(obligation);
  if (Overflows(claim)) return std::nullopt;
  SmtLibTerms terms;
  std::string facts;
  for (const Cond& fact : decided.Facts())
    absl::StrAppend(&facts, "(assert ", terms.Truth(fact), ")\n");
  const std::string goal = Spell(claim, terms);
  const char* status = decided.outcome == Outcome::kProved    ? "unsat"
                       : decided.outcome == Outcome::kRefuted ? "sat"
                                                              : "unknown";
  return absl::StrCat(
      Comment(absl::StrCat(obligation.id, " at node '", decided.node->name, "'")),
      Comment("claim: " + ToString(claim)), "(set-info :status ", status, ")\n(set-logic QF_NIA)\n",
      terms.Declarations(),
      facts.empty() ? "" : "; Assumptions, the way to this node, and the checks before it\n", facts,
      "; Can the claim fail?\n(assert (not ", goal, "))\n(check-sat)\n");
}

}  // namespace shapeproof
