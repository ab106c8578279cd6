#include "engine/prove/explain/inquiry.h"

#include "engine/prove/verify/verifier.h"

namespace shapeproof {

Inquiry Inquiry::Of(const Finding& finding) const {
  return {graph, flags, analysis.ForChoice(finding.dtypes), z3, dataflow};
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

Prover Inquiry::Assuming(const Cond& fact) const {
  Prover prover(z3);
  prover.Assume(fact);
  return prover;
}

Prover Inquiry::WorkingShapes() const {
  Prover prover(z3);
  for (const Cond& fact : analysis.domain.facts) prover.Assume(fact);
  for (const Cond& condition : analysis.contract.conditions) prover.Assume(condition);
  return prover;
}

const Decided* FatalObligation(const Analysis& analysis) {
  if (analysis.verdict != Verdict::kInvalid) return nullptr;
  for (auto it = analysis.obligations.rbegin(); it != analysis.obligations.rend(); ++it) {
    if (it->outcome == Outcome::kRefuted) return &*it;
  }
  return nullptr;
}

bool EndsByDefault(const InputDim& dim) {
  return !dim.derived && dim.given.high == kInfinity &&
         dim.value.range().high == kDefaultDimRange.high;
}

Wide ExampleSize(const Finding& finding) {
  if (!finding.counterexample) return 0;
  Wide total = 0;
  for (const auto& [name, size] : finding.counterexample->dims) total += size;
  return total;
}

bool IsInBody(const Graph& graph, const Node* node) {
  const Node* first = graph.nodes.data();
  return std::less()(node, first) || !std::less()(node, first + graph.nodes.size());
}

std::string TypeAt(TensorInfo tensor, const Domain& domain, const DimSizes& sizes) {
  if (!tensor.shape) return TypeText(tensor);
  for (Expr& dim : *tensor.shape) dim = AtSizes(dim, domain, sizes);
  return TypeText(tensor);
}

bool Wish(Prover& prover, const Cond& condition) {
  if (prover.Prove(!condition).kind != Answer::Kind::kRefuted) return false;
  prover.Assume(condition);
  return true;
}

const Constraint* ConstraintOf(const Node& node, const std::string& id) {
  const absl::StatusOr<const Rule*> rule = FindRule(node);
  if (!rule.ok()) return nullptr;
  for (const Constraint& constraint : (*rule)->requirements()) {
    if (constraint.id == id) return &constraint;
  }
  return nullptr;
}

}  // namespace shapeproof
