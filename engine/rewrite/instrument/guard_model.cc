#include "engine/rewrite/instrument/guard_model.h"

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace shapeproof {
namespace {

// For a model that has no standard operator.
constexpr int64_t kDefaultOpset = 13;
constexpr size_t kMaxNameBytes = 240;
constexpr const char* kGate = "gate";

}  // namespace

GuardModel::GuardModel(EditableModel& model)
    : model_(model), opset_(model.Import("", kDefaultOpset)) {
  // A name that does not start with a prefix starts with no longer one either.
  ForEachName(model.graph, [&](const std::string& name) {
    while (name.starts_with(prefix_)) prefix_ += '_';
    has_ok_name_ |= name == kOkOutput;
  });
  for (EditableNode& node : model.graph.nodes) {
    ForEachNode(node, [&](const EditableNode& one) { node_names_.insert(one.name); });
  }
}

std::string GuardModel::NewValue() { return absl::StrCat(prefix_, value_count_++); }

std::string GuardModel::NewGate() { return absl::StrCat(prefix_, kGate, value_count_++); }

std::string GuardModel::NewNodeName(const std::string& text) {
  return TakeName("shapeproof/" + Abridged(Printable(text), kMaxNameBytes), node_names_);
}

std::string GuardModel::Constant(DType dtype, const Shape& shape, const void* data, size_t bytes) {
  auto tensor = EditableInitializer::Of("", dtype, shape, {static_cast<const char*>(data), bytes});
  std::string& name = constants_[tensor.rest];
  if (!name.empty()) return name;
  tensor.name = name = NewValue();
  model_.graph.initializers.push_back(std::move(tensor));
  if (model_.ir_version < kFirstIrWithPlainInitializers) {
    model_.graph.inputs.push_back(EditableValue::Of(name, dtype, shape));
  }
  return name;
}

std::string GuardModel::Int(int64_t value) {
  return Constant(DType::kI64, {}, &value, sizeof(value));
}

std::string GuardModel::Ints(const std::vector<int64_t>& values) {
  return Constant(DType::kI64, {std::ssize(values)}, values.data(),
                  values.size() * sizeof(int64_t));
}

std::string GuardModel::Bool(bool value) { return Constant(DType::kBool, {}, &value, 1); }

std::string GuardModel::Float(double value, DType dtype) {
  const auto single = static_cast<float>(value);
  return dtype == DType::kF32 ? Constant(dtype, {}, &single, sizeof(single))
                              : Constant(dtype, {}, &value, sizeof(value));
}

void RemoveGuards(EditableGraph& graph, const std::string& prefix) {
  const auto added = [&](const std::string& name) { return name.starts_with(prefix); };
  const auto named_so = [&](const auto& part) { return added(part.name); };
  std::map<std::string, std::string> ungated;
  std::erase_if(graph.nodes, [&](const EditableNode& node) {
    if (node.outputs.size() != 1 || !node.name.starts_with("shapeproof/")) return false;
    const std::string& output = node.outputs[0];
    if (output == kOkOutput && !node.inputs.empty() && added(node.inputs[0])) {
      std::erase_if(graph.outputs, [&](const EditableValue& one) { return one.name == output; });
      return true;
    }
    if (output.starts_with(prefix + kGate) && !node.inputs.empty()) {
      ungated[output] = node.inputs[0];
    }
    return added(output);
  });
  for (EditableNode& node : graph.nodes) {
    RenameReads(node, ungated);
    for (EditableAttribute& attribute : node.attributes) {
      for (EditableGraph& body : attribute.graph) RemoveGuards(body, prefix);
    }
    // What is left of the prefix is what control flow was given to carry.
    std::erase_if(node.inputs, added);
    std::erase_if(node.outputs, added);
  }
  std::erase_if(graph.initializers, named_so);
  for (auto* values : {&graph.inputs, &graph.outputs, &graph.annotations}) {
    std::erase_if(*values, named_so);
  }
}

}  // namespace shapeproof
