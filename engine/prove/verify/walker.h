#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/analysis.h"
#include "engine/prove/verify/judge.h"
#include "engine/prove/verify/memory_bound.h"
#include "engine/prove/verify/offsets_tracer.h"
#include "engine/prove/verify/survey.h"
#include "ops/control_flow.h"
#include "ops/lang/instance.h"

namespace shapeproof {

// A value as the walk knows it.
struct Known {
  TensorInfo tensor = {};
  // Whether the elements of the graph's inputs can change its elements.
  bool from_contents = false;
};
using Knowns = std::vector<Known>;

struct WalkOptions {
  // Whether the graph does fail at a counterexample. Without it, all are taken as they are.
  std::function<bool(const Counterexample&)> confirm = nullptr;
  bool keep_proofs = false;
  std::function<void(size_t done)> progress = nullptr;
  // If set, obligations are not decided, but noted here and assumed.
  Survey* survey = nullptr;
  // For a walk at one shape: that over all shapes, which knows what sizes vary.
  const Analysis* general = nullptr;
  // As in VerifyOptions.
  bool gives_verdict = true;
  bool keeps_formulas_small = false;
};

inline constexpr const char* kInPlaceOf = "the body takes {} and gives {} in its place";

// "Loop.same_type", "tosa.add.declared_type"
std::string ConstraintId(const Node& node, const char* name);

// Walks a graph in order, applies each node's rule, and has the judge decide its obligations.
// Those steps are in obligations.cc and binding.cc. Control flow is in bodies.cc, branch.cc,
// loop.cc, loop_warnings.cc and scan.cc.
class Walker {
 public:
  Walker(const Graph& graph, Z3Backend& z3, Analysis& analysis, WalkOptions options);

  absl::Status Run();

 private:
  struct Carried;

  absl::Status ReadSources();
  void DefineInput(const InputSpec& input);
  void OpenRangeOf(const InputSpec& input);

  // The values of `outputs` after the nodes, or nothing if no input gets through them.
  std::optional<Knowns> Walk(absl::Span<const Node> nodes, const std::vector<ValueId>& outputs);
  // Runs `walk` in the scope that the judge has just entered, and leaves that scope.
  std::optional<Knowns> InScope(const std::function<std::optional<Knowns>()>& walk);
  // The same for a loop's body. If no input gets through it, its scan outputs are empty but still
  // need types, so it is walked again as a guess.
  std::optional<Knowns> InLoop(const Expr& iteration, const Expr& trips, bool has_scan_outputs,
                               const std::function<std::optional<Knowns>()>& walk);
  std::optional<Knowns> WalkBody(const Node& node, const Subgraph& body, Knowns inputs);
  void VisitOperator(const Node& node);
  // Decides the rule's obligations. Empty if no input meets them.
  std::optional<Instance> Apply(const Node& node, const Rule& rule, const Operands& operands);
  bool AnyInput(const Node& node, bool (*test)(const Known&)) const;
  void CutShort();
  Operands MakeOperands(const Node& node);
  void Define(const Node& node, const Knowns& outputs);
  void Define(const Node& node, ValueId id, Known value);
  // If the type declared for `id` is binding, requires it of `value`, and fills in from it what is
  // not known.
  void Bind(const Node& node, ValueId id, Known& value);
  void BindAll(const Node& node, const std::vector<ValueId>& ids, std::optional<Knowns>& values);

  // A new symbol that lies in low..high.
  Expr Hidden(const std::string& name, const Expr& low, const Expr& high, bool from_contents);
  // A small integer tensor's elements, with hidden symbols if they are not being followed.
  std::optional<Exprs> Elements(ValueId id);
  // To be changed until the scope ends.
  TensorInfo& Refine(ValueId id);

  // These return false if the obligation fails wherever it is reached.
  bool Decide(const Node& node, Obligation obligation);
  bool Require(const Node& node, const char* id, const Cond& condition, const Message& message);
  bool RequireUnwrapped(const Node& node, const Cond& condition);
  bool DecideElements(const Node& node, Obligation obligation);
  // For a survey, in place of deciding.
  void NoteDemand(const Node& node, const Obligation& obligation, const Cond& condition);
  // `leans_on` is how many of the facts here came before the obligation.
  void Record(const Node& node, const Obligation& obligation, Outcome outcome, size_t leans_on);
  void Report(const Node& node, Finding finding);
  void ReportUnproved(const Node& node, const Obligation& obligation, Finding finding,
                      size_t leans_on);
  void GiveUp(const Node& node, const std::string& constraint, const absl::Status& why);
  Counterexample MakeCounterexample(const Message& message, const Decision& decision) const;

  // The result is that of VisitBranch.
  std::optional<std::optional<Knowns>> VisitControlFlow(const Node& node, const ControlFlow& flow,
                                                        absl::Span<const Node> rest,
                                                        const std::vector<ValueId>& outputs);
  // The checks that all control flow shares. Later proofs lean on them, so a run must make each
  // too. Null if they fail.
  const Subgraph* Body(const Node& node, const char* name, size_t inputs, size_t outputs);
  // Returns false if a value that enters or leaves the node's bodies is ragged.
  bool RequireDense(const Node& node, const std::vector<ValueId>& ids);
  // Returns false for a sequence or an optional. `what` is its role, such as "a scan output".
  bool RequireTensor(const Node& node, const char* id, const std::string& what,
                     const TensorInfo& value);
  bool RequireScalar(const Node& node, const std::string& what, const TensorInfo& value,
                     DType dtype);
  // `words` has a {} for each type. With `may_be_bare`, `b` may be what an optional `a` would hold.
  bool RequireSameType(const Node& node, const TensorInfo& a, const TensorInfo& b,
                       const std::string& words, bool may_be_bare = false);
  // For a constraint on a value of which the walk has lost track. An earlier unknown stands for it.
  void GiveUpOnLost(const Node& node, const char* id, const std::string& what);
  // The one element of an input of that dtype, or `absent` if the input is left out.
  std::optional<Expr> Scalar(const Node& node, size_t input, DType dtype, const Expr& absent);
  std::optional<Expr> Scalar(const Node& node, ValueId id, const std::string& what, DType dtype);
  // Of the values that flow into one of a typed operator's outputs.
  void WarnIfShapesDiffer(const Node& node, const Knowns& some, const Knowns& others);

  // If the branches give tensors of different ranks, `rest` is walked once for each and the result
  // is that of Walk.
  std::optional<std::optional<Knowns>> VisitBranch(const Node& node, const ControlFlow& flow,
                                                   absl::Span<const Node> rest,
                                                   const std::vector<ValueId>& outputs);
  // If `runs` never holds, tries `walk` as a guess and warns if it fails. Nothing of it is kept.
  void WarnIfSkippedBodyFails(const Node& node, const Cond& runs,
                              const std::function<std::optional<Knowns>()>& walk);
  void VisitCountedLoop(const Node& node, const ControlFlow& flow);
  void VisitTestedLoop(const Node& node, const ControlFlow& flow);
  // From the values that enter an iteration, the condition and then those that leave it.
  using Step = std::function<std::optional<Knowns>(const Expr& iteration, const Knowns& values)>;
  Expr NewIteration(const Node& node, const Expr& trips);
  Knowns CarriedAt(const Carried& carried, const Expr& index);
  // Returns the condition that the step gives under them.
  Known SettleInvariants(const Step& step, Carried& carried, const Expr& iteration,
                         const Expr& most);
  Expr TripCount(const Node& node, const Known& again, const Expr& iteration, const Expr& most);
  void Warn(const Node& node, const char* id, const Message& message);
  // Of a Loop's own condition, if it has one.
  std::optional<size_t> ConditionRank(const Node& node) const;
  // `again` is the condition that the body gives.
  void WarnOfControls(const Node& node, const Subgraph& body, const TensorInfo& again);
  void WarnOfEmptyStack(const Node& node, ValueId each, const Expr& trips);

  void VisitScan(const Node& node, const ControlFlow& flow);
  void RequireSameShape(const Node& node, const TensorInfo& before, const TensorInfo& after);
  void VisitSequenceMap(const Node& node, const ControlFlow& flow);
  // The tensors that `trips` iterations give, joined on a new first axis. Runs inside the loop.
  // A Loop names its body's output, which decides the sizes when there is no iteration.
  Known Stacked(const Node& node, const Known& each, const Expr& iteration, const Expr& trips,
                ValueId loop_output = kNoValue);
  bool Varies(ValueId id, size_t axis, const Expr& dim) const;
  void DefineStacked(const Node& node, ValueId id, Known stacked, const Expr& iteration);

  const Graph& graph_;
  Analysis& analysis_;
  WalkOptions options_;
  Judge judge_;
  MemoryBound memory_;
  Knowns known_;  // By ValueId: as in the analysis, with what the checks so far have added.
  OffsetsTracer offsets_{graph_, analysis_, judge_,
                         [this](ValueId id) -> const TensorInfo& { return known_[id].tensor; }};
  std::vector<std::pair<ValueId, Known>> refined_;  // What to put back when scopes end.
  NodeAnalysis* result_ = nullptr;                  // Of the outermost node being visited.
  std::set<std::pair<const Node*, std::string>> reported_;
  int depth_ = 0;
  bool in_typed_body_ = false;
  int forgotten_scopes_ = 0;  // Those that a survey has entered for this node alone.
  int64_t visits_left_;
  bool invalid_ = false;
  bool guessing_ = false;  // A loop invariant is being tried out, so nothing is reported.
  bool stuck_ = false;     // No input gets past the last obligation of this scope.
};

}  // namespace shapeproof
