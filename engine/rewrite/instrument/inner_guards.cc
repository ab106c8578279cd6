#include "engine/rewrite/instrument/inner_guards.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/graph/traversal.h"

namespace shapeproof {
namespace {

using enum DType;

// Before it, a Scan has a batch axis.
constexpr int kOpsetWithUnbatchedScan = 9;

DeclaredType Int64Of(const Shape& shape) {
  return {kI64, std::vector<DeclaredDim>(shape.begin(), shape.end())};
}

// Adds an int64 value that a Loop or a Scan carries, before its own. Gives its last value.
ValueId Carry(const Node& loop, const Shape& shape, ValueId initial, ValueId in, ValueId out,
              GuardModel& model) {
  GraphPatch::Ports& outer = model.PortsOf(loop);
  GraphPatch::Ports& body = model.PortsOf(loop.bodies.at("body"));
  // A Loop has its trip count and its condition first.
  const size_t place = loop.op == "Loop" ? 2 : 0;
  outer.inputs.resize(std::max(outer.inputs.size(), place), kNoValue);
  outer.inputs.insert(outer.inputs.begin() + place, initial);
  body.inputs.insert(body.inputs.begin() + place, in);
  body.outputs.insert(body.outputs.begin() + place / 2, out);
  for (const ValueId id : {in, out}) model.Declare(id, Int64Of(shape));
  return *outer.outputs.insert(outer.outputs.begin(), model.NewValue());
}

class InnerGuards {
 public:
  InnerGuards(const InnerChecks& checks, const GuardContext& context)
      : checks_(checks), context_(context), model_(context.model) {
    for (const ElementSymbol& element : context.analysis.element_symbols) {
      have_symbols_.insert(element.value);
    }
    // The proof may write the elements of a short list over the symbols of those before it.
    ForEachNode(context.graph, [&](const Node& node) {
      const auto has_symbols = [&](ValueId id) { return have_symbols_.contains(id); };
      if (std::ranges::none_of(node.inputs, has_symbols)) return;
      for (const ValueId id : node.outputs) {
        if (id == kNoValue) continue;
        const TensorInfo as_integers = {DType::kI64, context.analysis.values[id].shape};
        if (as_integers.TrackableShape()) have_symbols_.insert(id);
      }
    });
  }

  // Leaves the cursor at the end of the graph.
  absl::Status GuardGraph(const Subgraph& graph, GuardChain& chain) {
    const absl::Span<const Node> order = graph.nodes;
    // For each value, how many of this graph's guards surely run before it is made.
    std::map<ValueId, int> guards_before;
    const int entry_guards = chain.guard_count();
    for (size_t i = 0; i < order.size(); ++i) {
      const Node& node = order[i];
      // No engine has a reason to run it.
      if (std::ranges::count(node.outputs, kNoValue) == std::ssize(node.outputs)) continue;
      model_.MoveBefore(node);
      int follows = entry_guards;
      for (const ValueId id : node.inputs) follows = std::max(follows, guards_before[id]);
      for (const ValueId id : GuardAndChooseGates(node, follows, chain)) {
        if (chain.Gate(id, order.subspan(i)).gate == kNoValue) continue;
        follows = guards_before[id] = chain.guard_count();
        break;
      }
      for (const ValueId id : node.outputs) {
        if (id != kNoValue) guards_before[id] = follows;
      }
      if (HasChecksInside(node)) SP_RETURN_IF_ERROR(GuardBodies(node, chain));
    }
    model_.MoveToEnd(graph);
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
        // Later nodes that read the same elements rely on this check.
        if (check.elements) gates.push_back(check.tensor);
      }
    } else if (follows == chain.guard_count() || !MayRelyOnGuards(node)) {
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
  bool MayRelyOnGuards(const Node& node) const {
    const auto over_dims = [&](const Expr& one) {
      return IsOverDims(one, context_.analysis.domain);
    };
    const auto has_data_dependent = [&](ValueId id) {
      if (id == kNoValue) return false;
      const TensorInfo& value = context_.analysis.values[id];
      Exprs formulas = value.shape.value_or(Exprs());
      formulas.insert(formulas.end(),
                      {value.bounds().low, value.bounds().high, value.length.value_or(0)});
      return have_symbols_.contains(id) || !std::ranges::all_of(formulas, over_dims);
    };
    return !node.bodies.empty() ||
           std::any_of(node.inputs.begin(), node.inputs.end(), has_data_dependent);
  }

  bool HasChecksInside(const Node& node) const {
    for (const auto& [name, body] : node.bodies) {
      for (const Node& inner : body.nodes) {
        if (checks_.before.contains(&inner) || HasChecksInside(inner)) return true;
      }
    }
    return checks_.stacking.contains(&node);
  }

  absl::Status GuardBodies(const Node& node, GuardChain& outer) {
    const bool flags = context_.on_failure != OnFailure::kRaise;
    const bool carries = node.op == "Loop" || node.op == "Scan";
    if (node.op == "Scan" && node.opset < kOpsetWithUnbatchedScan &&
        (flags || checks_.stacking.contains(&node))) {
      return absl::UnimplementedError(absl::StrCat(
          "node '", node.name, "': the checks of this Scan need opset ", kOpsetWithUnbatchedScan));
    }
    ValueId count = model_.NewValue();
    for (const auto& [name, body] : node.bodies) {
      GuardChain chain(outer, node.op == "If"     ? node.inputs[0]
                              : node.op == "Loop" ? body.inputs[0]
                                                  : kNoValue);
      SP_RETURN_IF_ERROR(GuardGraph(body, chain));
      if (checks_.stacking.contains(&node)) GuardScanOutputs(node, chain);
      if (!flags) continue;
      const ValueId total = chain.TotalCount(carries ? count : model_.Int(0));
      if (carries) {
        count = Carry(node, {}, model_.Int(0), count, total, model_);
      } else {
        model_.Declare(total, Int64Of({}));
        model_.PortsOf(body).outputs.push_back(total);
      }
    }
    if (!flags) return absl::OkStatus();
    if (!carries) model_.PortsOf(node).outputs.push_back(count);
    model_.MoveAfter(node);
    outer.AddInnerCount(node.op == "SequenceMap" ? SumOfSequence(count, outer.formulas()) : count);
    return absl::OkStatus();
  }

  // It holds scalars, or nothing.
  ValueId SumOfSequence(ValueId sequence, FormulaWriter& formulas) {
    const ValueId longer = model_.Add("SequenceInsert", {sequence, model_.Int(0)});
    return formulas.Sum(model_.Add("ConcatFromSequence", {longer},
                                   {{"axis", int64_t{0}}, {"new_axis", int64_t{1}}}));
  }

  // Each iteration hands its shapes to the next. The first is handed sizes of -1.
  void GuardScanOutputs(const Node& node, GuardChain& chain) {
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
      const ValueId before = model_.NewValue();
      const ValueId now = chain.ShapeOf(outputs[i]);
      const ValueId differs = model_.Add("Not", {model_.Add("Equal", {before, now})});
      const ValueId later = formulas.Less(model_.Int(-1), before);
      chain.RequireNone(absl::StrCat(node.op, ".scan_output_shape at ", node.name, ": ",
                                     context_.graph.values[outputs[i]].name,
                                     " must have the same shape in every iteration"),
                        formulas.Count(model_.Add("And", {differs, later})));
      const ValueId next = chain.ShapeAfterGuards(outputs[i]);
      Carry(node, {std::ssize(*shape)}, model_.Ints(Shape(shape->size(), -1)), before, next,
            model_);
    }
  }

  const InnerChecks& checks_;
  const GuardContext& context_;
  GuardModel& model_;
  std::set<ValueId> have_symbols_;
};

}  // namespace

absl::Status GuardNodes(const InnerChecks& checks, GuardChain& chain) {
  return InnerGuards(checks, chain.context()).GuardGraph(chain.context().graph, chain);
}

}  // namespace shapeproof
