#include "engine/prove/verify/analysis.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ops/registry.h"

namespace shapeproof {

Finding FindingAt(const Node* node, Outcome outcome, std::string constraint, std::string message) {
  return {outcome,
          node != nullptr ? node->name : "",
          node != nullptr ? node->op : "",
          std::move(constraint),
          std::move(message),
          {},
          {},
          node};
}

absl::StatusOr<const Rule*> FindRule(const Node& node) {
  return Registry::BuiltIn().Find(node.domain, node.op, node.opset);
}

std::string ConstraintId(const Node& node, const char* name) {
  return absl::StrCat(node.domain, node.domain.empty() ? "" : ".", node.op, ".", name);
}

Obligation Demanding(const Node& node, const char* name, const Cond& condition, Message message) {
  return {.id = ConstraintId(node, name), .condition = condition, .message = std::move(message)};
}

int Analysis::Count(Outcome outcome) const {
  int count = static_cast<int>(std::ranges::count(findings, outcome, &Finding::outcome));
  if (outcome != Outcome::kProved) return count;
  for (const NodeAnalysis& node : nodes) count += node.proved;
  for (const Analysis& other : other_choices) count += other.Count(outcome);
  return count;
}

Verdict Analysis::VerdictOfFindings() const {
  if (Count(Outcome::kRefuted) > 0) return Verdict::kRefuted;
  if (Count(Outcome::kUnknown) > 0) return Verdict::kUnknown;
  return Count(Outcome::kRuntime) > 0 ? Verdict::kGuarded : Verdict::kProved;
}

const Analysis& Analysis::ForChoice(const DTypeChoice& choice) const {
  for (const Analysis& other : other_choices) {
    if (other.dtypes == choice) return other;
  }
  return *this;
}

}  // namespace shapeproof
