#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "engine/prove/verify/policy.h"
#include "ops/lang/instance.h"

namespace shapeproof {

// Abstract interpretation: visits the nodes in order, applies each one's rule to the symbolic
// state, and hands its obligations to the policy.
class Analyzer {
 public:
  // With `keeps_formulas_small`, it gives up at the first size whose formula grows out of hand.
  Analyzer(SymbolicState& state, Policy& policy, bool keeps_formulas_small);

  SymbolicState& state() { return state_; }
  Policy& policy() { return *policy_; }

  // The values of `outputs` after the nodes.
  Results Visit(absl::Span<const Node> nodes, const std::vector<ValueId>& outputs);
  Results VisitBody(const Node& node, const Subgraph& body, AbstractValues inputs);
  // Runs `visit` under a TrialPolicy, and then forgets the facts that it has added.
  Results Try(const std::function<Results()>& visit);
  // Whether `visit`, on a body of the node, would fail if it were reached. It leaves no trace.
  bool WouldFail(const Node& node, const std::function<Results()>& visit);

  // Decides the rule's obligations. Empty if no input meets them.
  std::optional<Instance> Apply(const Node& node, const Rule& rule, Operands operands);
  // False if the obligation fails wherever it is reached.
  bool Require(const Node& node, const Obligation& obligation);
  // Outputs beyond those given are unknown.
  void Define(const Node& node, const AbstractValues& outputs);
  void Define(const Node& node, ValueId id, AbstractValue value);

  void Report(const Node& node, Outcome outcome, const std::string& constraint,
              const std::string& message);
  void GiveUp(const Node& node, const std::string& constraint, const absl::Status& why);

 private:
  void VisitOperator(const Node& node);
  std::optional<Instance> DecideAll(const Node& node, Instance instance);
  bool Decide(const Node& node, Obligation obligation);
  bool DecideElements(const Node& node, Obligation obligation);
  void CutShort();

  SymbolicState& state_;
  Policy* policy_;
  const bool keeps_formulas_small_;
  int64_t visits_left_;
  int depth_ = 0;
};

// Makes the domain, and analyzes the whole graph over it.
absl::Status Analyze(const Graph& graph, const DomainFlags& flags, const DomainPart& part,
                     Policy& policy, Z3Backend& z3, Analysis& analysis,
                     bool keeps_formulas_small = false);

// Appends all that the nodes and their bodies define.
void AppendDefined(absl::Span<const Node> nodes, std::vector<ValueId>& ids);

}  // namespace shapeproof
