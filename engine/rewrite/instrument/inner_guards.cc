#include "engine/rewrite/instrument/inner_guards.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace shapeproof {
namespace {

using enum DType;

// Before it, a Scan has a batch axis.
constexpr int kOpsetWithPlainScan = 9;

// Adds a value that a Loop or a Scan carries, before its own. Gives the name of its last value.
std::string Carry(EditableNode& loop, const std::string& initial, EditableValue in,
                  const std::string& out, GuardModel& model) {
  EditableGraph& body = *loop.Body("body");
  // A Loop has its trip count and its condition first.
  const size_t place = loop.op == "Loop" ? 2 : 0;
  loop.inputs.resize(std::max(loop.inputs.size(), place));
  loop.inputs.insert(loop.inputs.begin() + place, initial);
  body.outputs.insert(body.outputs.begin() + place / 2, {out, in.rest});
  body.inputs.insert(body.inputs.begin() + place, std::move(in));
  return *loop.outputs.insert(loop.outputs.begin(), model.NewValue());
}

class InnerGuards {
 public:
  InnerGuards(const InnerChecks& checks, const GuardContext& context)
      : checks_(checks), context_(context), model_(context.model) {
    for (const InputDim& dim : context.analysis.domain.dims) dims_.insert(dim.symbol);
    for (const ElementSymbol& element : context.analysis.element_symbols) {
      have_symbols_.insert(element.value);
    }
  }

  absl::Status GuardGraph(absl::Span<const Node> order, std::vector<EditableNode> own_nodes,
                          std::vector<EditableNode>& nodes, GuardChain& chain) {
    std::map<std::string, const Node*> makers;
    for (const Node& node : order) {
      for (const ValueId id : node.outputs) {
        if (id != kNoValue) makers[context_.graph.values[id].name] = &node;
      }
    }
    // What the analysis has no node for is a Constant, or has no output.
    std::map<const Node*, EditableNode*> spellings;
    std::vector<EditableNode> last;
    for (EditableNode& node : own_nodes) {
      const auto known =
          std::find_if(node.outputs.begin(), node.outputs.end(),
                       [&](const std::string& name) { return makers.contains(name); });
      if (known != node.outputs.end()) {
        spellings[makers[*known]] = &node;
      } else {
        (node.inputs.empty() ? nodes : last).push_back(std::move(node));
      }
    }
    // For each value, how many of this graph's guards surely run before it is made.
    std::map<ValueId, int> guards_before;
    const int entry_guards = chain.guard_count();
    for (size_t i = 0; i < order.size(); ++i) {
      const Node& node = order[i];
      if (!spellings.contains(&node)) continue;
      EditableNode& written = *spellings[&node];
      int follows = entry_guards;
      for (const ValueId id : node.inputs) follows = std::max(follows, guards_before[id]);
      for (const ValueId id : GuardAndChooseGates(node, follows, chain)) {
        if (chain.Gate(id, order.subspan(i)).empty()) continue;
        follows = guards_before[id] = chain.guard_count();
        break;
      }
      for (const ValueId id : node.outputs) {
        if (id != kNoValue) guards_before[id] = follows;
      }
      chain.RewireReads(written);
      SP_RETURN_IF_ERROR(GuardBodies(node, std::move(written), nodes, chain));
    }
    nodes.insert(nodes.end(), last.begin(), last.end());
    return absl::OkStatus();
  }

 private:
  // Writes the node's guards. Gives the inputs, best first, of which one must pass through a gate.
  std::vector<ValueId> GuardAndChooseGates(const Node& node, int follows, GuardChain& chain) const {
    std::vector<ValueId> gates;
    const auto own = checks_.before.find(&node);
    if (own != checks_.before.end()) {
      for (const NodeCheck& check : own->second) {
        chain.Require(check);
        // Later nodes that read the same elements lean on this check.
        if (check.elements) gates.push_back(check.tensor);
      }
    } else if (follows == chain.guard_count() || !MayLeanOnGuards(node)) {
      return gates;
    }
    for (const bool constant : {false, true}) {
      for (const ValueId id : node.inputs) {
        if (id != kNoValue && context_.graph.values[id].constant.has_value() == constant) {
          gates.push_back(id);
        }
      }
    }
    return gates;
  }

  // Whether the node's proofs may use what an inner guard checks: something that contents decide.
  bool MayLeanOnGuards(const Node& node) const {
    const auto hidden = [&](const Expr& formula) {
      return std::any_of(formula.symbols().begin(), formula.symbols().end(),
                         [&](const ExprNode* symbol) { return !dims_.contains(symbol); });
    };
    const auto has_hidden = [&](ValueId id) {
      if (id == kNoValue) return false;
      const TensorInfo& value = context_.analysis.values[id];
      Exprs formulas = value.shape.value_or(Exprs());
      formulas.insert(formulas.end(),
                      {value.bounds().low, value.bounds().high, value.length.value_or(0)});
      return have_symbols_.contains(id) || std::any_of(formulas.begin(), formulas.end(), hidden);
    };
    return !node.bodies.empty() || std::any_of(node.inputs.begin(), node.inputs.end(), has_hidden);
  }

  bool HasChecksInside(const Node& node) const {
    for (const auto& [name, body] : node.bodies) {
      for (const Node& inner : body.nodes) {
        if (checks_.before.contains(&inner) || HasChecksInside(inner)) return true;
      }
    }
    return checks_.stacking.contains(&node);
  }

  // Adds `written` to `nodes`, with its bodies guarded.
  absl::Status GuardBodies(const Node& node, EditableNode written, std::vector<EditableNode>& nodes,
                           GuardChain& outer) {
    if (!HasChecksInside(node)) {
      nodes.push_back(std::move(written));
      return absl::OkStatus();
    }
    const bool flags = context_.on_failure != OnFailure::kRaise;
    const bool carries = node.op == "Loop" || node.op == "Scan";
    if (node.op == "Scan" && node.opset < kOpsetWithPlainScan &&
        (flags || checks_.stacking.contains(&node))) {
      return absl::UnimplementedError(absl::StrCat(
          "node '", node.name, "': the checks of this Scan need opset ", kOpsetWithPlainScan));
    }
    std::string count = model_.NewValue();
    for (const auto& [name, subgraph] : node.bodies) {
      EditableGraph& body = *written.Body(name);
      GuardChain chain(outer, body.nodes,
                       node.op == "If"     ? written.inputs[0]
                       : node.op == "Loop" ? body.inputs[0].name
                                           : "");
      SP_RETURN_IF_ERROR(
          GuardGraph(subgraph.nodes, std::exchange(body.nodes, {}), body.nodes, chain));
      if (checks_.stacking.contains(&node)) GuardScanOutputs(node, written, chain);
      if (flags && carries) {
        count = Carry(written, model_.Int(0), EditableValue::Of(count, kI64, {}),
                      chain.TotalCount(count), model_);
      } else if (flags) {
        body.outputs.push_back(EditableValue::Of(chain.TotalCount(model_.Int(0)), kI64, {}));
      }
    }
    if (flags && !carries) written.outputs.push_back(count);
    nodes.push_back(std::move(written));
    if (flags)
      outer.AddInnerCount(node.op == "SequenceMap" ? SumOfSequence(count, outer.formulas())
                                                   : count);
    return absl::OkStatus();
  }

  // It holds scalars, or nothing.
  std::string SumOfSequence(const std::string& sequence, FormulaWriter& formulas) {
    const std::string longer = formulas.Node("SequenceInsert", {sequence, model_.Int(0)});
    const std::string list =
        formulas.Node("ConcatFromSequence", {longer},
                      {EditableAttribute::Int("axis", 0), EditableAttribute::Int("new_axis", 1)});
    return formulas.Sum(list);
  }

  // Each iteration hands its shapes to the next. The first is handed sizes of -1.
  void GuardScanOutputs(const Node& node, EditableNode& written, GuardChain& chain) {
    const std::vector<ValueId>& outputs = node.bodies.at("body").outputs;
    const size_t first =
        node.op == "Loop"
            ? std::max<size_t>(node.inputs.size(), 2) - 1
            : node.inputs.size() - AttributeOr<int64_t>(node.attributes, "num_scan_inputs", 0);
    FormulaWriter& formulas = chain.formulas();
    for (size_t i = first; i < outputs.size(); ++i) {
      const std::optional<Exprs>& shape = context_.analysis.values[outputs[i]].shape;
      const auto fixed = [](const Expr& dim) { return dim.constant().has_value(); };
      if (!shape || std::all_of(shape->begin(), shape->end(), fixed)) continue;
      const std::string before = model_.NewValue();
      const std::string now = chain.ShapeOf(outputs[i]);
      const std::string differs = formulas.Node("Not", {formulas.Node("Equal", {before, now})});
      const std::string later = formulas.Less(model_.Int(-1), before);
      chain.RequireNone(absl::StrCat(node.op, ".scan_output_shape at ", node.name, ": ",
                                     context_.graph.values[outputs[i]].name,
                                     " must have the same shape in every iteration"),
                        formulas.Count(formulas.Node("And", {differs, later})));
      Carry(written, model_.Ints(Shape(shape->size(), -1)),
            EditableValue::Of(before, kI64, {std::ssize(*shape)}),
            chain.ShapeAfterGuards(outputs[i]), model_);
    }
  }

  const InnerChecks& checks_;
  const GuardContext& context_;
  GuardModel& model_;
  std::set<const ExprNode*> dims_;
  std::set<ValueId> have_symbols_;
};

}  // namespace

absl::Status GuardNodes(const InnerChecks& checks, std::vector<EditableNode> own_nodes,
                        std::vector<EditableNode>& nodes, GuardChain& chain) {
  return InnerGuards(checks, chain.context())
      .GuardGraph(chain.context().graph.nodes, std::move(own_nodes), nodes, chain);
}

}  // namespace shapeproof
