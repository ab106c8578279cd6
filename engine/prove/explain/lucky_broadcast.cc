#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "engine/prove/explain/parts.h"
#include "engine/prove/verify/collected_constraints.h"
#include "ops/lang/claim.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

using Met = std::vector<std::pair<const Node*, const Obligation*>>;

// A dim with no more sizes than this may leave a formula no value but 1.
constexpr Wide kFewSizes = 64;

// For a claim of the form `a == b || a == 1 || b == 1`, each size that may be 1, with the other.
std::vector<std::pair<Expr, Expr>> Stretches(const Claim& claim) {
  const auto equality = [](const Claim& part) {
    return part.kind == Claim::Kind::kComparison && part.text == "==";
  };
  if (claim.kind != Claim::Kind::kAny || !std::ranges::all_of(claim.parts, equality)) return {};
  std::vector<std::pair<Expr, Expr>> stretches;
  for (size_t i = 1; i < claim.parts.size(); ++i) {
    const std::vector<Claim::Side>& sizes = claim.parts[0].sides;
    const Expr& size = claim.parts[i].sides[0].value;
    if (size.constant() || !claim.parts[i].sides[1].value.Is(1) || sizes[1].term.empty()) continue;
    stretches.emplace_back(size, sizes[size.Is(sizes[0].value) ? 1 : 0].value);
  }
  return stretches;
}

std::vector<Diagnostic> Warn(const Graph& graph, const Met& met, const Domain& domain,
                             Prover working) {
  std::vector<Diagnostic> warnings;
  std::set<const ExprNode*> seen;
  for (const auto& [node, obligation] : met) {
    // Inside a body, the node may not be reached at that shape.
    if (IsInBody(graph, node) || !obligation->claim) continue;
    for (const auto& [size, other] : Stretches(*obligation->claim)) {
      const Cond lucky = size == 1 && other != 1;
      if (!IsOverDims(lucky.expr(), domain) || !seen.insert(size.node()).second) continue;
      const Answer any = working.Prove(!lucky);
      if (any.kind != Answer::Kind::kRefuted) continue;
      const Assignment least = working.Minimize(domain.TotalSize(), lucky, any.model);
      DimSizes sizes;
      for (const ExprNode* dim : lucky.expr().symbols()) {
        sizes.emplace_back(dim->name, *ValueIn(least, Expr(dim)));
      }
      const std::string message = absl::StrCat("at ", DimsText(sizes), " this passes only because ",
                                               ToString(size), " is 1 there, and broadcasts to ",
                                               ToString(ValueIn(least, other).value_or(0)),
                                               ": the model runs, but its result is likely wrong");
      warnings.emplace_back().finding = FindingAt(node, Outcome::kWarning, obligation->id, message);
    }
  }
  return warnings;
}

// Narrow flags turn the size into the constant 1, or prove the obligation. So the obligations are
// taken from an analysis without them, and the flags are applied afterwards.
std::vector<Diagnostic> WarnUnderNarrowFlags(const Inquiry& inquiry) {
  const Analysis& narrow = inquiry.analysis;
  DomainFlags flags = {
      .values = inquiry.flags.values, .ranks = inquiry.flags.ranks, .shapes = inquiry.flags.shapes};
  for (const InputDim& dim : narrow.domain.dims) {
    if (dim.value.range().low == 0) flags.dims.push_back(dim.name + "=0..");
  }
  const absl::StatusOr<CollectedConstraints> wide =
      CollectConstraints(inquiry.graph, flags, {narrow.dtypes}, {}, inquiry.z3);
  if (!wide.ok()) return {};
  const Domain& domain = wide->analysis.domain;
  Prover working(inquiry.z3);
  for (size_t i = 0; i < domain.dims.size(); ++i) {
    const Interval range = narrow.domain.dims[i].value.range();
    working.Assume(domain.dims[i].value >= range.low && domain.dims[i].value <= range.high);
  }
  const Prover narrow_working = inquiry.WorkingShapes();
  for (const Cond& fact : narrow_working.facts()) {
    working.Assume(ParseCond(ToString(fact), domain.ByOwnName()).value_or(Cond(false)));
  }
  Met met;
  for (const Demand& demand : wide->demands) met.emplace_back(demand.node, &demand.obligation);
  return Warn(inquiry.graph, met, domain, working);
}

}  // namespace

std::vector<Diagnostic> LuckyBroadcasts(const Inquiry& inquiry) {
  const Analysis& analysis = inquiry.analysis;
  if (analysis.verdict == Verdict::kInvalid) return {};
  const auto has_few_sizes = [](const InputDim& dim) {
    return dim.value.range().high <= kFewSizes;
  };
  if (!inquiry.flags.assumptions.empty() ||
      std::ranges::any_of(analysis.domain.dims, has_few_sizes)) {
    return WarnUnderNarrowFlags(inquiry);
  }
  Met met;
  for (const Decided& decided : analysis.obligations) {
    if (decided.outcome != Outcome::kProved) met.emplace_back(decided.node, &decided.obligation);
  }
  return Warn(inquiry.graph, met, analysis.domain, inquiry.WorkingShapes());
}

}  // namespace shapeproof
