#include "absl/strings/str_cat.h"
#include "engine/prove/explain/parts.h"
#include "engine/prove/verify/flag_core.h"
#include "engine/prove/verify/verifier.h"
#include "solver/core.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

std::vector<const Decided*> EarlierCore(const Analysis& analysis, Z3Backend& z3) {
  const Decided* fatal = FatalObligation(analysis);
  std::vector<const Decided*> earlier;
  for (const Decided& decided : analysis.obligations) {
    const bool has_formula = decided.outcome != Outcome::kProved && !decided.obligation.elements;
    if (has_formula && &decided != fatal) earlier.push_back(&decided);
  }
  const auto clash = [&](const std::vector<const Decided*>& some) {
    Prover prover(z3);
    prover.Assume(AllOf(analysis.domain.facts));
    for (const Decided* decided : some) prover.Assume(decided->obligation.condition);
    return prover.Proves(!fatal->obligation.condition);
  };
  return clash(earlier) ? MinimalCore(earlier, clash) : std::vector<const Decided*>();
}

}  // namespace

// The normal form relies on the dims' ranges, so a flag can be left out only by analyzing again.
std::vector<std::string> Clashes(const Inquiry& inquiry) {
  const Decided* fatal = FatalObligation(inquiry.analysis);
  std::optional<Analysis> loosest;
  const DomainFlags core = FlagCore(inquiry.flags, [&](const DomainFlags& fewer) {
    absl::StatusOr<Analysis> again =
        Replay(inquiry.graph, fewer, {inquiry.analysis.dtypes}, inquiry.z3);
    const Decided* still = again.ok() ? FatalObligation(*again) : nullptr;
    if (still == nullptr || still->node != fatal->node) return false;
    loosest = *std::move(again);
    return true;
  });
  std::vector<std::string> clashes = FlagTexts(core);
  for (const Decided* earlier : EarlierCore(loosest ? *loosest : inquiry.analysis, inquiry.z3)) {
    clashes.push_back(absl::StrCat(earlier->obligation.id, " at '", earlier->node->name,
                                   "', which needs ", ToString(earlier->obligation.condition)));
  }
  return clashes;
}

}  // namespace shapeproof
