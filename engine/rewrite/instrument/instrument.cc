#include "engine/rewrite/instrument/instrument.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "engine/contract/derive/entry_conditions.h"
#include "engine/contract/derive/guard_proofs.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/export.h"
#include "engine/prove/verify/split.h"
#include "engine/rewrite/instrument/entry_guards.h"
#include "engine/rewrite/instrument/inner_guards.h"
#include "engine/rewrite/instrument/overridable.h"
#include "engine/rewrite/ragged/packing.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

// A larger condition costs fewer nodes at the operator that it comes from.
constexpr int64_t kMaxEntryConditionSize = 200;

// Decides where each check goes, and then writes them.
class Instrumenter {
 public:
  Instrumenter(const Graph& graph, const Analysis& analysis, Z3Backend& z3)
      : graph_(graph), analysis_(analysis), readings_(ReadingsOfInputDims(analysis)) {
    EntryConditions entry = ChooseEntryConditions(
        analysis, z3, [&](const Cond& condition) { return SuitsEntry(condition.expr()); });
    conditions_ = std::move(entry.conditions);
    for (const Decided* decided : entry.left) unproved_[decided->node].push_back(decided);
    Place(graph.nodes, true, false);
    for (const Finding* finding : FindingsWithoutFormula(analysis)) {
      Miss(finding->at, {finding->node, finding->constraint, finding->message});
    }
  }

  bool has_inner_checks() const { return !inner_.empty(); }
  size_t unguarded_count() const { return result_.unguarded.size(); }

  // `partial` is for every input, where this one's analysis is not.
  absl::StatusOr<Instrumented> Write(const OnnxGraph& source, OnFailure on_failure,
                                     const Instrumenter* partial,
                                     const std::vector<ValueId>& pinned) && {
    GuardModel model(graph_);
    const GuardContext context = {graph_, analysis_, readings_, on_failure, model, result_};
    GuardChain chain(context);
    const Instrumenter& widest = partial != nullptr ? *partial : *this;
    if (partial != nullptr) readings_.insert(partial->readings_.begin(), partial->readings_.end());
    GuardEntry(widest.analysis_.domain, widest.conditions_, readings_, chain);
    for (const NodeCheck& check : widest.on_inputs_) chain.Require(check);
    for (const ValueId id : pinned) SP_RETURN_IF_ERROR(RequireStoredValue(id, chain));
    if (partial != nullptr) GuardCoveredInputs(*partial, chain);
    GateInputs(chain);
    if (has_inner_checks()) SP_RETURN_IF_ERROR(GuardNodes(inner_, chain));
    if (on_failure != OnFailure::kRaise) {
      if (model.has_ok_name()) return Malformed("the model has a value named ", kOkOutput);
      model.MoveToEnd(graph_);
      const ValueId total = chain.TotalCount(model.Int(0));
      const ValueId ok = model.Add("Equal", {total, model.Int(0)}, {}, model.AddValue(kOkOutput));
      model.NameLastNode("ok");
      model.Declare(ok, {DType::kBool, std::vector<DeclaredDim>()});
      model.PortsOf(graph_).outputs.push_back(ok);
    }
    // A stored contract has the fingerprint of the model as it was.
    ExportOptions options = {{{std::string(kContractKey), std::nullopt}}};
    if (!result_.guards.empty() || on_failure != OnFailure::kRaise) {
      options.metadata[kGuardsKey] = model.prefix();
    }
    SP_ASSIGN_OR_RETURN(Graph guarded, std::move(model).Apply());
    RestoreDefaults(source.graph, guarded);
    SP_ASSIGN_OR_RETURN(result_.bytes, ExportOnnx(guarded, source, options));
    return std::move(result_);
  }

 private:
  bool SuitsEntry(const Expr& formula) const {
    return formula.node() != nullptr && !formula.overflowed() &&
           formula.node()->tree_size <= kMaxEntryConditionSize && FormulaWriter::IsExact(formula) &&
           std::all_of(formula.symbols().begin(), formula.symbols().end(),
                       [&](const ExprNode* symbol) { return readings_.contains(symbol); });
  }

  void Miss(const Node* node, ContractFile::Unchecked item) {
    if (item.constraint.ends_with(".scan_output_shape")) {
      inner_.stacking.insert(node);
    } else {
      result_.unguarded.push_back(std::move(item));
    }
  }

  void Place(const std::vector<Node>& nodes, bool top_level, bool after_split) {
    const auto is_input = [&](ValueId id) {
      return std::count(graph_.inputs.begin(), graph_.inputs.end(), id) > 0;
    };
    for (const Node& node : nodes) {
      for (const auto& [name, body] : node.bodies) Place(body.nodes, false, after_split);
      if (unproved_.contains(&node)) {
        NodeChecks made =
            MakeNodeChecks(node, unproved_[&node], after_split, graph_, analysis_, readings_);
        for (const Decided* decided : made.missed) Miss(&node, Describe(*decided));
        for (NodeCheck& check : made.checks) {
          // At the entry it shares the gates of the inputs, and splits no pattern that is fused.
          const std::vector<ValueId> reads = check.Reads(readings_);
          const bool early = top_level && std::all_of(reads.begin(), reads.end(), is_input);
          (early ? on_inputs_ : inner_.before[&node]).push_back(std::move(check));
        }
      }
      after_split |= SplitsTheAnalysis(node, analysis_);
    }
  }

  void GuardCoveredInputs(const Instrumenter& partial, GuardChain& chain) {
    if (std::string text = UncoveredText(analysis_.domain); !text.empty()) {
      result_.unguarded.push_back({"", "domain", std::move(text)});
    }
    std::set<std::string> made;
    for (const Cond& condition : partial.conditions_) made.insert(ToString(condition));
    for (const NodeCheck& check : partial.on_inputs_) made.insert(check.name);
    std::erase_if(conditions_, [&](const Cond& one) { return made.contains(ToString(one)); });
    std::erase_if(on_inputs_, [&](const NodeCheck& check) { return made.contains(check.name); });
    if (conditions_.empty() && on_inputs_.empty() && !has_inner_checks()) return;
    GuardCovered(conditions_, chain);
    for (const NodeCheck& check : on_inputs_) chain.Require(check);
  }

  // Each gate is declared as its input is, since optimisers fuse by such types.
  void GateInputs(GuardChain& chain) const {
    for (const ValueId id : graph_.inputs) {
      const auto [gate, is_copy] = chain.Gate(id, graph_.nodes);
      const std::optional<Exprs>& shape = analysis_.values[id].shape;
      const bool has_label = shape && !Product(*shape).constant();
      // Engines share memory between copies that have the same labels, which may be wrong.
      if (gate == kNoValue || (is_copy && has_label)) continue;
      const Value& input = graph_.values[id];
      chain.context().model.Declare(gate, input.overridable.value_or(input.declared));
    }
  }

  const Graph& graph_;
  const Analysis& analysis_;
  Readings readings_;
  std::map<const Node*, std::vector<const Decided*>> unproved_;
  std::vector<Cond> conditions_;
  std::vector<NodeCheck> on_inputs_;
  InnerChecks inner_;
  Instrumented result_;
};

// One way to guard a graph.
struct Attempt {
  Graph graph;
  std::vector<ValueId> pinned;
  std::optional<GuardProofs> proofs = {};
  std::optional<Instrumenter> whole = {};
};

absl::StatusOr<std::unique_ptr<Attempt>> Try(Graph graph, std::vector<ValueId> pinned,
                                             const VerifyOptions& options, Z3Backend& z3) {
  auto attempt = std::make_unique<Attempt>(Attempt{std::move(graph), std::move(pinned)});
  SP_ASSIGN_OR_RETURN(attempt->proofs, ProveForGuards(attempt->graph, options, z3));
  attempt->whole.emplace(attempt->graph, attempt->proofs->whole, z3);
  return attempt;
}

// Lets feeds replace as many initializers as can be without leaving more unguarded.
absl::StatusOr<std::unique_ptr<Attempt>> BestAttempt(const Graph& graph,
                                                     const VerifyOptions& options, Z3Backend& z3) {
  SP_ASSIGN_OR_RETURN(std::unique_ptr<Attempt> attempt, Try(graph, {}, options, z3));
  const std::vector<ValueId> overridable = OverridableInitializers(graph);
  if (overridable.empty()) return attempt;
  const size_t unavoidable = attempt->whole->unguarded_count();
  for (const std::vector<ValueId>& pinned : WaysToPin(graph, overridable)) {
    SP_ASSIGN_OR_RETURN(attempt,
                        Try(WithInputsFor(graph, overridable, pinned), pinned, options, z3));
    if (attempt->whole->unguarded_count() <= unavoidable) break;
  }
  return attempt;
}

// What a runtime would make of `graph`, once it is written.
absl::StatusOr<OnnxGraph> Reread(const Graph& graph, const OnnxGraph& source,
                                 const std::string& path, const ExportOptions& options) {
  SP_ASSIGN_OR_RETURN(const std::string bytes, Within(path, ExportOnnx(graph, source, options)));
  SP_ASSIGN_OR_RETURN(OnnxGraph read, ReadOnnxBytes(bytes, path));
  read.graph.evaluator = graph.evaluator;
  return read;
}

absl::StatusOr<Instrumented> Guard(const OnnxGraph& model, const std::string& path,
                                   const VerifyOptions& given, OnFailure on_failure) {
  const Graph& graph = model.graph;
  VerifyOptions options = given;
  options.gives_verdict = false;
  for (const ValueId id : graph.inputs) {
    options.fed[graph.values[id].name] = graph.values[id].declared.dtype;
  }
  Z3Backend z3(options.solver_time);
  SP_ASSIGN_OR_RETURN(const auto attempt, BestAttempt(graph, options, z3));
  const GuardProofs& proofs = *attempt->proofs;
  for (const auto& [input, dtype] : proofs.whole.dtypes) {
    if (dtype == options.fed[input]) continue;
    return Malformed("the guarded model keeps its inputs' dtypes, and --dtype leaves out the ",
                     DTypeName(options.fed[input]), " of '", input, "'");
  }
  if (!attempt->whole->has_inner_checks() || !model.HasCalls()) {
    std::optional<Instrumenter> partial;
    if (proofs.partial) partial.emplace(attempt->graph, *proofs.partial, z3);
    SP_ASSIGN_OR_RETURN(
        Instrumented result,
        std::move(*attempt->whole)
            .Write(model, on_failure, partial ? &*partial : nullptr, attempt->pinned));
    std::ranges::copy(proofs.unreadable_flags, std::back_inserter(result.unguarded));
    return result;
  }
  // Each call of a function may need other guards, and its nodes come under the model's opsets.
  SP_ASSIGN_OR_RETURN(const OnnxGraph inlined, Reread(graph, model, path, {.inline_calls = true}));
  return Guard(inlined, path, given, on_failure);
}

}  // namespace

absl::StatusOr<Instrumented> Instrument(const OnnxGraph& model, const std::string& path,
                                        const VerifyOptions& options, OnFailure on_failure) {
  if (HasRaggedNodes(model.graph)) {
    return absl::UnimplementedError(
        "guards are standard ONNX, which has no ragged tensors; 'run' makes this model's checks");
  }
  SP_ASSIGN_OR_RETURN(const std::string prefix, Within(path, model.Metadata(kGuardsKey)));
  if (!prefix.starts_with(kShortestPrefix)) return Guard(model, path, options, on_failure);
  const absl::StatusOr<Graph> graph = WithoutGuards(model.graph, prefix);
  if (!graph.ok())
    return Malformed(path, ": its guards cannot be removed: ", graph.status().message());
  SP_ASSIGN_OR_RETURN(const OnnxGraph unguarded,
                      Reread(*graph, model, path, {{{kGuardsKey, std::nullopt}}}));
  return Guard(unguarded, path, options, on_failure);
}

}  // namespace shapeproof
