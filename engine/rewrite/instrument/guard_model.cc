#include "engine/rewrite/instrument/guard_model.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "engine/graph/names.h"
#include "engine/graph/traversal.h"

namespace shapeproof {
namespace {

// For a model that has no standard operator.
constexpr int kDefaultOpset = 13;
constexpr size_t kMaxNameBytes = 240;
constexpr const char* kGate = "gate";

}  // namespace

GuardModel::GuardModel(const Graph& graph)
    : GraphPatch(graph), opset_(graph.opset != 0 ? graph.opset : kDefaultOpset) {
  // A name that does not start with a prefix starts with no longer one either.
  for (const Value& value : graph.values) {
    while (value.name.starts_with(prefix_)) prefix_ += '_';
    has_ok_name_ |= value.name == kOkOutput;
  }
  ForEachNode(graph, [&](const Node& node) { node_names_.insert(node.name); });
}

ValueId GuardModel::NewValue() { return AddValue(absl::StrCat(prefix_, value_count_++)); }

ValueId GuardModel::NewGate() { return AddValue(absl::StrCat(prefix_, kGate, value_count_++)); }

ValueId GuardModel::Add(const char* op, std::vector<ValueId> inputs, Attributes attributes,
                        ValueId output) {
  if (output == kNoValue) output = NewValue();
  last_node_ = &AddNode(
      {value(output).name, "", op, opset_, std::move(inputs), {output}, std::move(attributes)});
  return output;
}

const std::string& GuardModel::NameLastNode(const std::string& text) {
  return last_node_->name =
             TakeName("shapeproof/" + Abridged(Printable(text), kMaxNameBytes), node_names_);
}

void GuardModel::MoveLastNodeTo(const std::string& domain) {
  last_node_->domain = domain;
  last_node_->opset = 1;
}

ValueId GuardModel::Constant(DType dtype, const Shape& shape, const void* data, size_t bytes) {
  const std::string elements(static_cast<const char*>(data), bytes);
  const auto [known, is_new] = constants_.try_emplace({dtype, shape, elements});
  if (!is_new) return known->second;
  const auto held = std::make_shared<std::vector<char>>(elements.begin(), elements.end());
  return known->second = AddConstant(absl::StrCat(prefix_, value_count_++),
                                     StoredTensor::Of({dtype, shape, {held, held->data()}}));
}

ValueId GuardModel::Int(int64_t value) { return Constant(DType::kI64, {}, &value, sizeof(value)); }

ValueId GuardModel::Ints(const std::vector<int64_t>& values) {
  return Constant(DType::kI64, {std::ssize(values)}, values.data(),
                  values.size() * sizeof(int64_t));
}

ValueId GuardModel::Bool(bool value) { return Constant(DType::kBool, {}, &value, 1); }

ValueId GuardModel::Float(double value, DType dtype) {
  const auto single = static_cast<float>(value);
  return dtype == DType::kF32 ? Constant(dtype, {}, &single, sizeof(single))
                              : Constant(dtype, {}, &value, sizeof(value));
}

absl::StatusOr<Graph> WithoutGuards(const Graph& graph, const std::string& prefix) {
  GraphPatch patch(graph);
  const auto added = [&](ValueId id) {
    return id != kNoValue && graph.values[id].name.starts_with(prefix);
  };
  // That includes what control flow was given to carry.
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (added(id)) patch.Erase(id);
  }
  ForEachNode(graph, [&](const Node& node) {
    if (node.outputs.size() != 1 || node.outputs[0] == kNoValue || node.inputs.empty() ||
        !node.name.starts_with("shapeproof/")) {
      return;
    }
    const ValueId output = node.outputs[0];
    const std::string& name = graph.values[output].name;
    if (!added(name == kOkOutput ? node.inputs[0] : output)) return;
    patch.Remove(node);
    patch.Erase(output);
    patch.MoveAfter(node);
    if (name.starts_with(prefix + kGate)) patch.Shunt(output, node.inputs[0]);
  });
  return std::move(patch).Apply();
}

}  // namespace shapeproof
