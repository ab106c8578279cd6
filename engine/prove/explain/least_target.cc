#include <map>
#include <string>
#include <vector>

#include "engine/graph/traversal.h"
#include "engine/prove/explain/parts.h"
#include "ops/lang/interpreter.h"
#include "ops/lang/pattern.h"
#include "ops/tosa/common.h"

namespace shapeproof {
namespace {

// The terms that say what a node needs, wherever its rule asks whether the target offers that.
std::vector<Term> NeedsIn(const Node& node) {
  const absl::StatusOr<const Rule*> rule = FindRule(node);
  std::vector<Term> needs;
  if (!rule.ok()) return needs;
  for (const Constraint& requirement : (*rule)->requirements()) {
    for (const Term& call : PartsOf(requirement.term, TermKind::kCall)) {
      if (call.name() == tosa::kOffers) needs.push_back(call.args()[0]);
    }
  }
  return needs;
}

}  // namespace

std::optional<tosa::Features> LeastTarget(const Graph& graph, const Analysis& analysis) {
  if (analysis.verdict == Verdict::kInvalid) return std::nullopt;
  std::map<std::string, std::vector<Term>> by_operator;
  std::optional<tosa::Features> needs;
  ForEachNode(graph, [&](const Node& node) {
    const auto target = AttributeOr<int64_t>(node.attributes, "target", 0);
    if (node.domain != tosa::kDomain || target != (tosa::kProfiles | tosa::kExtensions)) return;
    Operands operands = {{}, &node.attributes};
    for (const ValueId id : node.inputs) {
      operands.inputs.push_back(id == kNoValue ? nullptr : &analysis.values[id]);
    }
    const auto [terms, is_new] = by_operator.try_emplace(node.op);
    if (is_new) terms->second = NeedsIn(node);
    for (const Term& term : terms->second) {
      int64_t more = 0;
      if (Interpreter(operands).Evaluate(term, more).ok()) needs = needs.value_or(0) | more;
    }
  });
  if (!needs || (*needs & tosa::kProfiles) != 0) return needs;
  return *needs | tosa::kProInt;  // Either profile would do.
}

}  // namespace shapeproof
