#include "engine/prove/explain/silent_faults.h"

#include <algorithm>

#include "engine/graph/traversal.h"

namespace shapeproof {

const Exprs* FaultSearch::ShapeOf(ValueId id) const {
  if (id == kNoValue) return nullptr;
  const TensorInfo& value = inquiry.analysis.values[id];
  return value.shape && !value.ragged ? &*value.shape : nullptr;
}

void FaultSearch::Warn(const Node& node, const char* constraint, std::string message) {
  const auto earlier = std::ranges::find_if(warnings, [&](const Diagnostic& warning) {
    return warning.finding.op == node.op && warning.finding.message == message;
  });
  if (earlier != warnings.end()) return earlier->repeats.push_back(&node);
  warnings.emplace_back().finding =
      FindingAt(&node, Outcome::kWarning, ConstraintId(node, constraint), std::move(message));
}

std::vector<Diagnostic> SilentFaults(const Inquiry& inquiry) {
  if (inquiry.analysis.verdict == Verdict::kInvalid) return {};
  FaultSearch search = {inquiry};
  ForEachNode(inquiry.graph, [&](const Node& node) { search.nodes.push_back(&node); });
  FindAccidentalSquares(search);
  FindSwallowedBatches(search);
  return std::move(search.warnings);
}

}  // namespace shapeproof
