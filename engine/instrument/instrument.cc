#include "engine/instrument/instrument.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "engine/contract/entry_conditions.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx_inliner.h"
#include "engine/formats/onnx_metadata.h"
#include "engine/instrument/entry_guards.h"
#include "engine/instrument/inner_guards.h"
#include "engine/ragged/packing.h"
#include "engine/verify/split.h"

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

  absl::StatusOr<Instrumented> Write(EditableModel& model, OnFailure on_failure) && {
    GuardModel names(model);
    const GuardContext context = {graph_, analysis_, readings_, on_failure, names, result_};
    EditableGraph& main = model.graph;
    std::vector<EditableNode> own_nodes = std::exchange(main.nodes, {});
    GuardChain chain(context, main.nodes);
    GuardEntry(conditions_, readings_, chain);
    for (const NodeCheck& check : on_inputs_) chain.Require(check);
    GateInputs(chain, main);
    if (has_inner_checks()) {
      SP_RETURN_IF_ERROR(GuardNodes(inner_, std::move(own_nodes), main.nodes, chain));
    } else {
      for (EditableNode& node : own_nodes)
        chain.RewireReads(main.nodes.emplace_back(std::move(node)));
    }
    if (on_failure != OnFailure::kRaise) {
      if (names.has_ok_name()) return Malformed("the model has a value named ", kOkOutput);
      const std::string total = chain.TotalCount(names.Int(0));
      main.nodes.push_back({"Equal", {total, names.Int(0)}, {kOkOutput}, names.NewNodeName("ok")});
      main.outputs.push_back(EditableValue::Of(kOkOutput, DType::kBool, {}));
    }
    if (!result_.guards.empty() || on_failure != OnFailure::kRaise) {
      SP_ASSIGN_OR_RETURN(model.rest, WithMetadata(model.rest, kGuardsKey, names.prefix()));
    }
    // A stored contract has the fingerprint of the model as it was.
    SP_ASSIGN_OR_RETURN(model.rest, WithMetadata(model.rest, kContractKey, std::nullopt));
    result_.bytes = model.Bytes();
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
      after_split |= SplitsTheWalk(node, analysis_);
    }
  }

  // Each gate is declared as its input is, since optimisers fuse by such types.
  void GateInputs(GuardChain& chain, EditableGraph& main) const {
    for (const ValueId id : graph_.inputs) {
      const std::string gate = chain.Gate(id, graph_.nodes);
      for (const EditableValue& input : main.inputs) {
        if (!gate.empty() && input.name == graph_.values[id].name) {
          main.annotations.push_back({gate, input.rest});
        }
      }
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

// `graph` is what the reader makes of `model`, which lies in the bytes of `original`.
absl::StatusOr<Instrumented> Guard(Graph graph, EditableModel& model, const OnnxGraph& original,
                                   const std::string& path, const VerifyOptions& given,
                                   OnFailure on_failure) {
  VerifyOptions options = given;
  for (const ValueId id : graph.inputs) {
    options.fed[graph.values[id].name] = graph.values[id].declared.dtype;
  }
  Z3Backend z3(options.solver_time);
  SP_ASSIGN_OR_RETURN(const Analysis analysis, VerifyUnshortened(graph, options, z3));
  for (const auto& [input, dtype] : analysis.dtypes) {
    if (dtype == options.fed[input]) continue;
    return Malformed("the guarded model keeps its inputs' dtypes, and --dtype leaves out the ",
                     DTypeName(options.fed[input]), " of '", input, "'");
  }
  Instrumenter instrumenter(graph, analysis, z3);
  if (!instrumenter.has_inner_checks() || !model.may_call_functions) {
    return std::move(instrumenter).Write(model, on_failure);
  }
  // Each call of a function may need other guards.
  SP_RETURN_IF_ERROR(Within(path, InlineFunctions(original.file->bytes(), model)));
  SP_ASSIGN_OR_RETURN(const OnnxGraph inlined, ReadOnnxBytes(model.Bytes(), path));
  return Guard(inlined.graph, model, original, path, given, on_failure);
}

}  // namespace

absl::StatusOr<Instrumented> Instrument(const OnnxGraph& model, const std::string& path,
                                        const VerifyOptions& options, OnFailure on_failure) {
  if (HasRaggedNodes(model.graph)) {
    return absl::UnimplementedError(
        "guards are standard ONNX, which has no ragged tensors; 'run' makes this model's checks");
  }
  const std::string_view bytes = model.file->bytes();
  SP_ASSIGN_OR_RETURN(EditableModel editable, Within(path, EditableModel::Read(bytes)));
  SP_ASSIGN_OR_RETURN(const MetadataSplit mark, Within(path, SplitMetadata(bytes, kGuardsKey)));
  if (!mark.value || !mark.value->starts_with(kShortestPrefix)) {
    return Guard(model.graph, editable, model, path, options, on_failure);
  }
  RemoveGuards(editable.graph, std::string(*mark.value));
  SP_ASSIGN_OR_RETURN(editable.rest, WithMetadata(editable.rest, kGuardsKey, std::nullopt));
  SP_ASSIGN_OR_RETURN(const OnnxGraph plain, ReadOnnxBytes(editable.Bytes(), path));
  return Guard(plain.graph, editable, model, path, options, on_failure);
}

}  // namespace shapeproof
