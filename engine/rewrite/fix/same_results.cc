#include "engine/rewrite/fix/same_results.h"

#include <algorithm>
#include <map>
#include <span>

#include "base/status_macros.h"
#include "engine/rewrite/fix/known_values.h"
#include "engine/rewrite/fix/mend.h"
#include "engine/rewrite/fix/refusal.h"
#include "ops/types/same_attributes.h"
#include "ops/types/strings.h"

namespace shapeproof {
namespace {

// The two analyses have their own pools, and symbols of the same names.
bool SameText(const std::optional<Exprs>& a, const std::optional<Exprs>& b) {
  return a && b && ToString(*a) == ToString(*b) && std::ranges::none_of(*a, &Expr::overflowed);
}

bool SameStoredTensors(const StoredTensor& one, const StoredTensor& other) {
  const absl::StatusOr<Tensor> a = one.load(), b = other.load();
  if (!a.ok() || !b.ok() || a->dtype != b->dtype || a->shape != b->shape) return false;
  if (a->dtype != DType::kString)
    return std::equal(a->as<char>(), a->as<char>() + a->bytes(), b->as<char>());
  return std::ranges::equal(std::span(a->as<StringElement>(), a->size()),
                            std::span(b->as<StringElement>(), b->size()), {}, &StringElement::view,
                            &StringElement::view);
}

class ResultComparer {
 public:
  ResultComparer(AnalyzedGraph old, AnalyzedGraph mended)
      : old_(old),
        new_(mended),
        old_flow_(old.graph),
        new_flow_(mended.graph),
        old_values_(old.graph, old.analysis, old_flow_),
        new_values_(mended.graph, mended.analysis, new_flow_) {}

  absl::Status Compare(const Subgraph& was, const Subgraph& is) {
    if (was.inputs.size() != is.inputs.size() || was.outputs.size() != is.outputs.size()) {
      return RefuseAt(nullptr, "the repair would change the number of inputs or outputs");
    }
    for (size_t i = 0; i < is.inputs.size(); ++i) twins_[is.inputs[i]] = was.inputs[i];
    std::map<std::vector<std::string>, const Node*> by_outputs;
    for (const Node& node : was.nodes) by_outputs[OutputNames(old_.graph, node)] = &node;
    for (const Node& node : is.nodes) {
      const auto twin = by_outputs.find(OutputNames(new_.graph, node));
      if (twin == by_outputs.end() || RepeatsAnOutput(*twin->second, node)) continue;
      if (!SameOperation(*twin->second, node)) {
        return RefuseAt(twin->second, "its result at the old shape is not shown to stay the same");
      }
      for (const auto& [name, body] : node.bodies) {
        SP_RETURN_IF_ERROR(Compare(twin->second->bodies.at(name), body));
      }
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        twins_[node.outputs[i]] = twin->second->outputs[i];
      }
    }
    for (size_t i = 0; i < is.outputs.size(); ++i) {
      if (SameValue(was.outputs[i], is.outputs[i])) continue;
      return RefuseAt(old_flow_.Producer(was.outputs[i]), "the output '",
                      old_.graph.values[was.outputs[i]].name, "' is not shown to stay the same");
    }
    return absl::OkStatus();
  }

 private:
  static std::vector<std::string> OutputNames(const Graph& graph, const Node& node) {
    std::vector<std::string> names;
    for (const ValueId id : node.outputs) {
      names.push_back(id == kNoValue ? "" : graph.values[id].name);
      if (names.back().ends_with(kOneRowSuffix))
        names.back().resize(names.back().size() - kOneRowSuffix.size());
    }
    return names;
  }

  // Such a node has the name of an old output, but is an added one.
  bool RepeatsAnOutput(const Node& was, const Node& is) const {
    return is.op == "Tile" && !is.inputs.empty() && twins_.contains(is.inputs[0]) &&
           std::ranges::count(was.outputs, twins_.at(is.inputs[0])) > 0;
  }

  bool SameShape(ValueId was, ValueId is) const {
    return SameText(old_.analysis.values[was].shape, new_.analysis.values[is].shape);
  }

  // One index into an axis of size 1 leaves the elements as they are.
  bool PicksFromUnitAxis(const Node& node) const {
    if (!node.domain.empty() || node.op != "Gather") return false;
    const std::optional<Exprs>& data = old_.analysis.values[node.inputs[0]].shape;
    const std::optional<Exprs>& indices = old_.analysis.values[node.inputs[1]].shape;
    const auto axis = AttributeOr<int64_t>(node.attributes, "axis", 0);
    return data && indices && Product(*indices).Is(1) &&
           (*data)[axis < 0 ? axis + data->size() : axis].Is(1);
  }

  bool SameOperation(const Node& was, const Node& is) {
    const auto same_output_shape = [&] { return SameShape(was.outputs[0], is.outputs[0]); };
    if (IsView(is) && (IsView(was) || PicksFromUnitAxis(was)) && same_output_shape() &&
        (AreTwins(was.inputs[0], SourceOf(is.inputs[0])) ||
         SameValue(was.inputs[0], is.inputs[0]))) {
      return true;
    }
    if (was.domain != is.domain || was.op != is.op || was.opset != is.opset ||
        was.inputs.size() != is.inputs.size() ||
        !std::ranges::equal(was.bodies, is.bodies,
                            [](const auto& a, const auto& b) { return a.first == b.first; }) ||
        !AreSameAttributes(was.attributes, is.attributes, SameStoredTensors)) {
      return false;
    }
    for (size_t input = 0; input < is.inputs.size(); ++input) {
      // That operand does no more than give the output its shape.
      const bool only_shapes = is.domain.empty() && input == 1 && is.op == "Expand";
      if (!SameValue(was.inputs[input], is.inputs[input]) &&
          !(only_shapes && same_output_shape())) {
        return false;
      }
    }
    return true;
  }

  // Null unless it is a node that the repair has added to the main graph.
  const Node* AddedMaker(ValueId id) const {
    const std::vector<Node>& nodes = new_.graph.nodes;
    const Node* node = twins_.contains(id) ? nullptr : new_flow_.Producer(id);
    const bool is_outside = node == nullptr || !node->domain.empty() ||
                            std::less()(node, nodes.data()) || std::less()(&nodes.back(), node);
    return is_outside ? nullptr : node;
  }

  // The value whose slices a Concat puts together again, each in its place, or kNoValue.
  ValueId RejoinedValue(const Node& concat) const {
    const auto axis = AttributeOr<int64_t>(concat.attributes, "axis", 0);
    const std::vector<TensorInfo>& types = new_.analysis.values;
    ValueId whole = kNoValue;
    for (size_t i = 0; i < concat.inputs.size(); ++i) {
      const Node* slice = AddedMaker(SourceOf(concat.inputs[i]));
      if (slice == nullptr || slice->op != "Gather" ||
          AttributeOr<int64_t>(slice->attributes, "axis", 0) != axis ||
          !SameText(types[slice->inputs[1]].contents.elements, Exprs{i}) ||
          !SameText(types[slice->inputs[1]].shape, Exprs{1}) ||
          !SameText(types[slice->outputs[0]].shape, types[concat.inputs[i]].shape) ||
          (i > 0 && slice->inputs[0] != whole)) {
        return kNoValue;
      }
      whole = slice->inputs[0];
    }
    return SameText(types[whole].shape, types[concat.outputs[0]].shape) ? whole : kNoValue;
  }

  bool MovesOnlyUnitAxes(const Node& node) const {
    const auto* perm = FindAttribute<std::vector<int64_t>>(node.attributes, "perm");
    if (node.op != "Transpose" || perm == nullptr) return false;
    const std::optional<Exprs>& shape = new_.analysis.values[node.inputs[0]].shape;
    if (!shape) return false;
    std::vector<int64_t> order = *perm;
    std::erase_if(order, [&](int64_t axis) { return (*shape)[axis].Is(1); });
    return std::ranges::is_sorted(order);
  }

  // A value with the same elements in the same order, from before the added nodes.
  ValueId SourceOf(ValueId id) const {
    while (const Node* node = AddedMaker(id)) {
      const ValueId source = IsView(*node) || MovesOnlyUnitAxes(*node) ? node->inputs[0]
                             : node->op == "Concat"                    ? RejoinedValue(*node)
                                                    : IdleOperand(new_.graph, *node, new_.analysis);
      if (source == kNoValue) break;
      id = source;
    }
    return id;
  }

  // The writer copies a weight's bytes, and gives no new constant an old one's name.
  bool AreTwins(ValueId was, ValueId is) const {
    if (twins_.contains(is)) return twins_.at(is) == was;
    const Value& a = old_.graph.values[was];
    const Value& b = new_.graph.values[is];
    return a.constant && b.constant && a.name == b.name && a.constant->dtype == b.constant->dtype &&
           a.constant->shape == b.constant->shape;
  }

  bool SameValue(ValueId was, ValueId is) {
    if (was == kNoValue || is == kNoValue) return was == is;
    if (AreTwins(was, is)) return true;
    const TensorInfo& a = old_.analysis.values[was];
    const TensorInfo& b = new_.analysis.values[is];
    if (a.dtype != b.dtype || !SameShape(was, is)) return false;
    if (AreTwins(was, SourceOf(is)) || SameText(a.contents.elements, b.contents.elements)) {
      return true;
    }
    const std::optional<Tensor> before = old_values_.Of(was);
    const std::optional<Tensor> after = new_values_.Of(is);
    return before && after && TensorKey(*before) && TensorKey(*before) == TensorKey(*after);
  }

  const AnalyzedGraph old_;
  const AnalyzedGraph new_;
  const Dataflow old_flow_;
  const Dataflow new_flow_;
  KnownValues old_values_;
  KnownValues new_values_;
  std::map<ValueId, ValueId> twins_;  // From the mended graph's values to the equal old ones.
};

}  // namespace

absl::Status ProveSameResults(AnalyzedGraph old, AnalyzedGraph mended) {
  return ResultComparer(old, mended).Compare(old.graph, mended.graph);
}

}  // namespace shapeproof
