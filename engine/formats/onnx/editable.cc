#include "engine/formats/onnx/editable.h"

#include "engine/formats/errors.h"
#include "engine/formats/onnx/function.h"
#include "engine/formats/onnx/wire_writer.h"

namespace shapeproof {
namespace {

using wire::AllBytes;
using wire::AppendBytes;
using wire::AppendInt;
using wire::Part;
using wire::Without;

constexpr int64_t kIntAttribute = 2;

std::vector<std::string> Texts(std::string_view message, uint32_t number) {
  const std::vector<std::string_view> all = AllBytes(message, number);
  return {all.begin(), all.end()};
}

std::vector<EditableValue> ReadValues(std::string_view graph, uint32_t number) {
  std::vector<EditableValue> values;
  for (const std::string_view message : AllBytes(graph, number)) {
    values.push_back({std::string(Part(message, 1)), Without(message, {1})});
  }
  return values;
}

EditableGraph ReadGraph(std::string_view message) {
  EditableGraph graph;
  for (const std::string_view node : AllBytes(message, 1)) {
    graph.nodes.push_back(ReadEditableNode(node));
  }
  for (const std::string_view tensor : AllBytes(message, 5)) {
    graph.initializers.push_back({std::string(Part(tensor, 8)), tensor});
  }
  graph.inputs = ReadValues(message, 11);
  graph.outputs = ReadValues(message, 12);
  graph.annotations = ReadValues(message, 13);
  graph.rest = Without(message, {1, 5, 11, 12, 13});
  return graph;
}

std::string GraphBytes(const EditableGraph& graph);

std::string NodeBytes(const EditableNode& node) {
  std::string message;
  for (const std::string& name : node.inputs) AppendBytes(1, name, message);
  for (const std::string& name : node.outputs) AppendBytes(2, name, message);
  if (!node.name.empty()) AppendBytes(3, node.name, message);
  AppendBytes(4, node.op, message);
  for (const EditableAttribute& attribute : node.attributes) {
    std::string fields;
    AppendBytes(1, attribute.name, fields);
    for (const EditableGraph& body : attribute.graph) AppendBytes(6, GraphBytes(body), fields);
    AppendBytes(5, fields + attribute.rest, message);
  }
  return message + node.rest;
}

void AppendValues(uint32_t number, const std::vector<EditableValue>& values, std::string& graph) {
  for (const EditableValue& value : values) {
    std::string message;
    AppendBytes(1, value.name, message);
    AppendBytes(number, message + value.rest, graph);
  }
}

std::string GraphBytes(const EditableGraph& graph) {
  std::string message = graph.rest;
  for (const EditableNode& node : graph.nodes) AppendBytes(1, NodeBytes(node), message);
  AppendValues(11, graph.inputs, message);
  AppendValues(12, graph.outputs, message);
  AppendValues(13, graph.annotations, message);
  for (const auto& [name, stored, rest] : graph.initializers) {
    std::string tensor;
    // A weight is copied only once, unless it has a new name.
    if (Part(stored, 8) != name) {
      tensor = Without(stored, {8}) + rest;
      AppendBytes(8, name, tensor);
    }
    AppendBytes(5, tensor.empty() ? stored : tensor, message);
  }
  return message;
}

}  // namespace

EditableAttribute EditableAttribute::Int(std::string name, int64_t value) {
  EditableAttribute attribute = {std::move(name)};
  AppendInt(3, value, attribute.rest);
  AppendInt(20, kIntAttribute, attribute.rest);
  return attribute;
}

EditableGraph* EditableNode::Body(const std::string& attribute) {
  for (EditableAttribute& own : attributes) {
    if (own.name == attribute && !own.graph.empty()) return own.graph.data();
  }
  return nullptr;
}

EditableValue EditableValue::Of(std::string name, DType dtype, const Shape& shape) {
  std::string dims;
  for (const int64_t size : shape) {
    std::string dim;
    AppendInt(1, size, dim);
    AppendBytes(1, dim, dims);
  }
  std::string tensor;
  AppendInt(1, static_cast<int>(dtype), tensor);
  AppendBytes(2, dims, tensor);
  std::string type;
  AppendBytes(1, tensor, type);
  EditableValue value = {std::move(name), ""};
  AppendBytes(2, type, value.rest);
  return value;
}

EditableInitializer EditableInitializer::Of(std::string name, DType dtype, const Shape& shape,
                                            std::string_view elements) {
  EditableInitializer tensor = {std::move(name), ""};
  for (const int64_t size : shape) AppendInt(1, size, tensor.rest);
  AppendInt(2, static_cast<int>(dtype), tensor.rest);
  AppendBytes(9, elements, tensor.rest);
  return tensor;
}

EditableAttribute ReadEditableAttribute(std::string_view message) {
  EditableAttribute attribute = {std::string(Part(message, 1)), Without(message, {1, 6, 21}),
                                 std::string(Part(message, 21))};
  if (const auto graph = wire::FindBytes(message, 6)) attribute.graph.push_back(ReadGraph(*graph));
  return attribute;
}

EditableNode ReadEditableNode(std::string_view message) {
  EditableNode node = {std::string(Part(message, 4)), Texts(message, 1), Texts(message, 2),
                       std::string(Part(message, 3))};
  for (const std::string_view attribute : AllBytes(message, 5)) {
    node.attributes.push_back(ReadEditableAttribute(attribute));
  }
  node.rest = Without(message, {1, 2, 3, 4, 5});
  return node;
}

absl::StatusOr<EditableModel> EditableModel::Read(std::string_view bytes) try {
  EditableModel model;
  for (auto fields = wire::Fields(bytes); fields.next(1, protozero::pbf_wire_type::varint);) {
    model.ir_version = fields.get_int64();
  }
  model.may_call_functions = wire::FindBytes(bytes, 25).has_value();
  model.graph = ReadGraph(Part(bytes, 7));
  model.rest = Without(bytes, {7});
  return model;
} catch (const protozero::exception& error) {
  return Malformed("the graph is damaged (protobuf: ", error.what(), ")");
}

std::string EditableModel::Bytes() const {
  std::string bytes = rest;
  AppendBytes(7, GraphBytes(graph), bytes);
  return bytes;
}

int64_t EditableModel::Import(const std::string& domain, int64_t version) {
  Opsets opsets;
  for (const std::string_view message : AllBytes(rest, 8)) AddOpsetImport(message, opsets);
  if (opsets.contains(domain)) return opsets[domain];
  std::string message;
  AppendBytes(1, domain, message);
  AppendInt(2, version, message);
  AppendBytes(8, message, rest);
  return version;
}

void ForEachNode(EditableNode& node, const std::function<void(EditableNode&)>& visit) {
  // Bodies first, so that those which `visit` adds are not visited.
  for (EditableAttribute& attribute : node.attributes) {
    for (EditableGraph& body : attribute.graph) {
      for (EditableNode& inner : body.nodes) ForEachNode(inner, visit);
    }
  }
  visit(node);
}

void ForEachName(EditableNode& node, const std::function<void(std::string&)>& visit) {
  for (std::string& name : node.inputs) visit(name);
  for (std::string& name : node.outputs) visit(name);
  for (EditableAttribute& attribute : node.attributes) {
    for (EditableGraph& body : attribute.graph) ForEachName(body, visit);
  }
}

void ForEachName(EditableGraph& graph, const std::function<void(std::string&)>& visit) {
  for (auto* values : {&graph.inputs, &graph.outputs, &graph.annotations}) {
    for (EditableValue& value : *values) visit(value.name);
  }
  for (EditableInitializer& tensor : graph.initializers) visit(tensor.name);
  for (EditableNode& node : graph.nodes) ForEachName(node, visit);
}

void RenameReads(EditableNode& node, const std::map<std::string, std::string>& names) {
  for (std::string& name : node.inputs) {
    while (names.contains(name)) name = names.at(name);
  }
  for (EditableAttribute& attribute : node.attributes) {
    for (EditableGraph& body : attribute.graph) {
      // A body's own values hide the outer ones of their names.
      std::map<std::string, std::string> visible = names;
      for (const EditableValue& input : body.inputs) visible.erase(input.name);
      for (const EditableInitializer& tensor : body.initializers) visible.erase(tensor.name);
      for (const EditableNode& inner : body.nodes) {
        for (const std::string& name : inner.outputs) visible.erase(name);
      }
      for (EditableNode& inner : body.nodes) RenameReads(inner, visible);
    }
  }
}

std::string TakeName(const std::string& wanted, std::set<std::string>& taken) {
  std::string name = wanted;
  for (int copy = 2; !taken.insert(name).second; ++copy) name = absl::StrCat(wanted, "#", copy);
  return name;
}

}  // namespace shapeproof
