#include "engine/prove/explain/inquiry.h"

#include "engine/prove/verify/verifier.h"
#include "ops/registry.h"

namespace shapeproof {

Inquiry Inquiry::Of(const Finding& finding) const {
  return {graph, flags, analysis.ForChoice(finding.dtypes), z3};
}

const Decided* RecordOf(const Analysis& analysis, const Finding& finding) {
  if (finding.obligation < 0) return nullptr;
  return &analysis.ForChoice(finding.dtypes).obligations[finding.obligation];
}

std::optional<Analysis> Inquiry::ReplayAt(const DimSizes& sizes) const {
  absl::StatusOr<Analysis> replay =
      Replay(graph, flags, {analysis.dtypes, {sizes.begin(), sizes.end()}}, z3);
  return replay.ok() ? std::optional(*std::move(replay)) : std::nullopt;
}

Prover Inquiry::WorkingShapes() const {
  Prover prover(z3);
  for (const Cond& fact : analysis.domain.facts) prover.Assume(fact);
  for (const Cond& condition : analysis.contract.conditions) prover.Assume(condition);
  return prover;
}

bool EndsByDefault(const InputDim& dim) {
  return !dim.derived && dim.given.high == kInfinity &&
         dim.value.range().high == kDefaultDimRange.high;
}

Wide Total(const DimSizes& sizes) {
  Wide total = 0;
  for (const auto& [name, size] : sizes) total += size;
  return total;
}

const Constraint* ConstraintOf(const Node& node, const std::string& id) {
  const absl::StatusOr<const Rule*> rule =
      Registry::BuiltIn().Find(node.domain, node.op, node.opset);
  if (!rule.ok()) return nullptr;
  for (const Constraint& constraint : (*rule)->requirements()) {
    if (constraint.id == id) return &constraint;
  }
  return nullptr;
}

}  // namespace shapeproof
