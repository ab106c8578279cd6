#include "engine/contract/derive/guard_proofs.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/contract/derive/unreadable_flags.h"
#include "engine/graph/names.h"
#include "engine/graph/traversal.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

using Labels = Coverage::Labels;

constexpr int64_t kWorkForEachProof = 6'000'000;

// What is tried in turn if a formula grows out of hand. Sizes past 2^31 wrap in an int32, those
// past 2^24 round in a float, and a 0 in the target of a Reshape stands for another size.
std::array<Coverage, 5> NarrowerCoverages() {
  return {{{Labels::kIgnored, {0, INT32_MAX}},
           {Labels::kIgnored, {1, INT32_MAX}, true},
           {Labels::kIgnored, {0, kDefaultDimRange.high}},
           {Labels::kIgnored, kDefaultDimRange, true},
           {Labels::kAssumed, kDefaultDimRange, true}}};
}

// The conditions that the analyzer could not put as formulas of sizes, though no contents decide
// them.
int64_t Losses(const Analysis& analysis) {
  return std::ranges::count_if(analysis.findings, [&](const Finding& finding) {
    return finding.outcome == Outcome::kUnknown &&
           (finding.obligation < 0 ||
            analysis.ForChoice(finding.dtypes).obligations[finding.obligation].obligation.elements);
  });
}

absl::Status WhyInvalid(const Analysis& analysis, const char* advice = "") {
  std::string cause;
  for (const Finding& finding : analysis.findings) {
    if (finding.outcome != Outcome::kRefuted) continue;
    cause = absl::StrCat(": node '", finding.node, "' breaks ", finding.constraint, ": ",
                         finding.message);
  }
  return absl::FailedPreconditionError("no allowed input can run this model" + cause + advice);
}

// `labelled` is the analysis in which labels hold.
absl::StatusOr<GuardProofs> ProveUntied(const Graph& graph, VerifyOptions options,
                                        const absl::StatusOr<Analysis>& labelled, Z3Backend& z3) {
  const Verdict verdict = labelled.ok() ? labelled->verdict : Verdict::kUnknown;
  options.gives_verdict = false;
  options.forgets_half_arithmetic = true;  // A guard may stand before any runtime.
  const auto prove = [&](const Coverage& coverage, bool may_stop) {
    options.coverage = coverage;
    options.keeps_formulas_small = may_stop;
    z3.LimitWork(kWorkForEachProof);
    absl::StatusOr<Analysis> analysis = Verify(graph, options, z3);
    z3.LimitWork(std::nullopt);
    return analysis;
  };
  SP_ASSIGN_OR_RETURN(Analysis widest, prove(Coverage::Everything(), true));
  if (widest.verdict == Verdict::kInvalid) return WhyInvalid(widest);
  if (verdict == Verdict::kInvalid) {
    return WhyInvalid(*labelled, "; if a label is wrong, 'check' says which, and --shape mends it");
  }
  const auto is_whole = [](const absl::StatusOr<Analysis>& analysis) {
    return analysis.ok() && !analysis->cut_short && analysis->verdict != Verdict::kInvalid;
  };
  if (!widest.cut_short) {
    if (!labelled.ok() || Losses(widest) <= Losses(*labelled))
      return GuardProofs{verdict, std::move(widest)};
    // A product of two dims fits an int64 only if they are bounded.
    absl::StatusOr<Analysis> bounded = prove(NarrowerCoverages()[0], true);
    if (!is_whole(bounded) || Losses(*bounded) >= Losses(widest))
      return GuardProofs{verdict, std::move(widest)};
    return GuardProofs{verdict, *std::move(bounded), std::move(widest)};
  }
  for (const Coverage& coverage : NarrowerCoverages()) {
    absl::StatusOr<Analysis> narrower = prove(coverage, coverage.labels != Labels::kAssumed);
    if (is_whole(narrower)) return GuardProofs{verdict, *std::move(narrower), std::move(widest)};
  }
  SP_ASSIGN_OR_RETURN(widest, prove(Coverage::Everything(), false));
  if (widest.verdict == Verdict::kInvalid) return WhyInvalid(widest);
  return GuardProofs{verdict, std::move(widest)};
}

}  // namespace

absl::StatusOr<GuardProofs> ProveForGuards(Graph& graph, VerifyOptions options, Z3Backend& z3) {
  std::set<std::string> names;
  ForEachNode(graph, [&](Node& node) { node.name = TakeName(node.name, names); });
  options.shorten_contract = false;
  // Its domain may be empty where that of the guards is not.
  const absl::StatusOr<Analysis> labelled = Verify(graph, options, z3);
  std::vector<ContractFile::Unchecked> unreadable = TakeUnreadableFlags(graph, options);
  SP_ASSIGN_OR_RETURN(GuardProofs proofs, ProveUntied(graph, std::move(options), labelled, z3));
  proofs.unreadable_flags = std::move(unreadable);
  return proofs;
}

std::string UncoveredText(const Domain& domain) {
  std::set<std::string> kinds;
  for (const InputDim& dim : domain.dims) {
    if (dim.derived) continue;
    const auto [low, high] = dim.value.range();
    if (low > dim.given.low) kinds.insert("an empty dim other than a cache's");
    if (high < std::min<Wide>(dim.given.high, kMaxElements)) {
      kinds.insert("a dim over " + ToString(high));
    }
  }
  if (!domain.assumed_labels.IsTrue()) kinds.insert("a broken label");
  if (kinds.empty()) return "";
  return absl::StrCat("an input with ", absl::StrJoin(kinds, " or "),
                      " is checked only as far into the graph as its sizes can be tracked");
}

}  // namespace shapeproof
