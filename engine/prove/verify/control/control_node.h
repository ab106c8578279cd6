#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/prove/verify/analyzer.h"
#include "engine/prove/verify/control/conditions.h"

namespace shapeproof {

// The nodes of a graph after some node, and the values that are wanted of them.
struct RestOfGraph {
  absl::Span<const Node> nodes;
  const std::vector<ValueId>& outputs;
};

// One visit to a node that has bodies, and the steps that its kinds share. Those that require
// something return false, or nothing, if no input gets past them.
struct ControlNode {
  ControlNode(Analyzer& analyzer, const Node& node, const ControlFlow& flow)
      : analyzer(analyzer),
        state(analyzer.state()),
        node(node),
        flow(flow),
        signature(control::SignatureOf(node, flow)) {}

  // Gives the results of `rest` if it has visited that too.
  std::optional<Results> Visit(const RestOfGraph& rest);
  Results VisitBody(const Subgraph& body, AbstractValues inputs);

  bool Require(const Obligation& obligation) { return analyzer.Require(node, obligation); }
  bool RequireDense(const std::vector<ValueId>& ids);
  bool RequireScalar(const std::string& what, const TensorInfo& value, DType dtype);
  // `same` compares the two types.
  bool RequireSameType(const TensorInfo& a, const TensorInfo& b, const Obligation& same);
  void RequireDeclaredTypes(const std::vector<ValueId>& ids, Results& values);
  // For a constraint on a value whose type is lost. An earlier unknown stands for it.
  void GiveUpOnLost(const char* id, const std::string& what);

  // The one element of an input of that dtype, or `absent` if the input is left out.
  std::optional<Expr> Scalar(size_t input, DType dtype, const Expr& absent);
  std::optional<Expr> Scalar(ValueId id, const std::string& what, DType dtype);

  bool warns() const { return analyzer.policy().seeks_verdict(); }
  void Warn(const char* id, const Message& message);
  // Of the values that flow into one of a typed operator's outputs.
  void WarnIfShapesDiffer(const AbstractValues& some, const AbstractValues& others);
  void WarnIfSkippedBodyFails(const Cond& runs, const std::function<Results()>& visit);

  Analyzer& analyzer;
  SymbolicState& state;
  const Node& node;
  const ControlFlow& flow;
  const control::Signature signature;
};

// If the branches give tensors of different ranks, it visits `rest` once for each.
std::optional<Results> VisitBranch(ControlNode& at, const RestOfGraph& rest);
void VisitCountedLoop(ControlNode& at);
void VisitTestedLoop(ControlNode& at);
void VisitScan(ControlNode& at);
void VisitSequenceMap(ControlNode& at);

}  // namespace shapeproof
