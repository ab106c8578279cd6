#include "engine/prove/explain/least_target.h"

#include <map>
#include <string>
#include <vector>

#include "ops/lang/interpreter.h"
#include "ops/lang/pattern.h"
#include "ops/registry.h"
#include "ops/tosa/common.h"

namespace shapeproof {
namespace {

// The terms that say what a node needs, wherever its rule asks whether the target offers that.
std::vector<Term> NeedsIn(const Node& node) {
  const absl::StatusOr<const Rule*> rule =
      Registry::BuiltIn().Find(node.domain, node.op, node.opset);
  std::vector<Term> needs;
  if (!rule.ok()) return needs;
  for (const Constraint& requirement : (*rule)->requirements()) {
    for (const Term& call : PartsOf(requirement.term, TermKind::kCall)) {
      if (call.name() == tosa::kOffers) needs.push_back(call.args()[0]);
    }
  }
  return needs;
}

class Needs {
 public:
  explicit Needs(const Analysis& analysis) : analysis_(analysis) {}

  void Add(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      const auto target = AttributeOr<int64_t>(node.attributes, "target", 0);
      if (node.domain != tosa::kDomain || target != (tosa::kProfiles | tosa::kExtensions)) continue;
      Operands operands = {{}, &node.attributes};
      for (const ValueId id : node.inputs) {
        operands.inputs.push_back(id == kNoValue ? nullptr : &analysis_.values[id]);
      }
      const auto [terms, is_new] = terms_.try_emplace(node.op);
      if (is_new) terms->second = NeedsIn(node);
      for (const Term& term : terms->second) {
        int64_t more = 0;
        if (Interpreter(operands).Evaluate(term, more).ok()) all_ = all_.value_or(0) | more;
      }
      for (const auto& [name, body] : node.bodies) Add(body.nodes);
    }
  }

  const std::optional<tosa::Features>& all() const { return all_; }

 private:
  const Analysis& analysis_;
  std::map<std::string, std::vector<Term>> terms_;  // By operator.
  std::optional<tosa::Features> all_;
};

}  // namespace

std::optional<tosa::Features> LeastTarget(const Graph& graph, const Analysis& analysis) {
  if (analysis.verdict == Verdict::kInvalid) return std::nullopt;
  Needs needs(analysis);
  needs.Add(graph.nodes);
  if (!needs.all() || (*needs.all() & tosa::kProfiles) != 0) return needs.all();
  return *needs.all() | tosa::kProInt;  // Either profile would do.
}

}  // namespace shapeproof
