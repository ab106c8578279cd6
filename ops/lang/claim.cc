#include "ops/lang/claim.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "solver/printer.h"

namespace shapeproof {

Claim Claim::Compare(Side left, const std::string& relation, Side right) {
  return {Kind::kComparison, relation, {std::move(left), std::move(right)}};
}

Claim Claim::Join(Kind kind, std::vector<Claim> parts) {
  if (parts.size() == 1 && kind != Kind::kNot) return std::move(parts[0]);
  return {.kind = kind, .parts = std::move(parts)};
}

Claim Claim::Other(const Cond& condition, const std::string& text) {
  return {.text = text, .condition = condition};
}

std::string ToString(const Claim& claim) {
  using Kind = Claim::Kind;
  if (claim.kind == Kind::kOther) {
    return claim.text.empty() ? ToString(claim.condition) : claim.text;
  }
  if (claim.kind == Kind::kComparison) {
    return absl::StrCat(ToString(claim.sides[0].value), " ", claim.text, " ",
                        ToString(claim.sides[1].value));
  }
  if (claim.kind == Kind::kNot) return absl::StrCat("!(", ToString(claim.parts[0]), ")");
  if (claim.parts.empty()) return claim.kind == Kind::kAll ? "true" : "false";
  std::string text;
  for (const Claim& part : claim.parts) {
    if (!text.empty()) text += claim.kind == Kind::kAll ? " && " : " || ";
    const bool bare = part.kind == Kind::kComparison || part.kind == claim.kind;
    text += bare ? ToString(part) : absl::StrCat("(", ToString(part), ")");
  }
  return text;
}

}  // namespace shapeproof
