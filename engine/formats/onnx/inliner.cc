#include "engine/formats/onnx/inliner.h"

#include <utility>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/function.h"
#include "engine/formats/onnx/node.h"
#include "engine/formats/onnx/wire_writer.h"

namespace shapeproof {
namespace {

using Given = std::map<std::string, EditableAttribute>;

// An attribute that refers to one that the call does not give is left out.
void BindAttributes(EditableNode& node, const Given& given) {
  std::vector<EditableAttribute> bound;
  for (EditableAttribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      bound.push_back(std::move(attribute));
    } else if (given.contains(attribute.reference)) {
      bound.emplace_back(given.at(attribute.reference)).name = attribute.name;
    }
  }
  node.attributes = std::move(bound);
}

class Inliner {
 public:
  Inliner(const OnnxFunctions& functions, EditableModel& model)
      : functions_(functions), model_(model) {
    ForEachName(model.graph, [&](std::string& name) { value_names_.insert(name); });
    for (EditableNode& node : model.graph.nodes) {
      ForEachNode(node, [&](EditableNode& one) { node_names_.insert(one.name); });
    }
  }

  void Inline(EditableGraph& graph) {
    for (EditableNode& node : std::exchange(graph.nodes, {})) Add(std::move(node), graph.nodes);
  }

 private:
  void Add(EditableNode node, std::vector<EditableNode>& nodes) {
    const std::string domain = CanonicalDomain(std::string(wire::Part(node.rest, 7)));
    const auto callee = functions_.find({domain, node.op, std::string(wire::Part(node.rest, 8))});
    // A runtime prefers its own standard operator to a function of that name.
    if (!domain.empty() && callee != functions_.end()) return Expand(node, callee->second, nodes);
    for (EditableAttribute& attribute : node.attributes) {
      for (EditableGraph& body : attribute.graph) Inline(body);
    }
    nodes.push_back(std::move(node));
  }

  void Expand(const EditableNode& call, const OnnxFunction& function,
              std::vector<EditableNode>& nodes) {
    for (const auto& [domain, version] : function.opsets) model_.Import(domain, version);
    const std::string prefix =
        (call.name.empty() ? TakeName(call.op, node_names_) : call.name) + "/";
    std::map<std::string, std::string> names = {{"", ""}};
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      names[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    // Where the function returns one of its inputs, or one value twice.
    std::vector<EditableNode> copies;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].empty()) continue;
      const auto [name, is_new] = names.emplace(function.outputs[i], call.outputs[i]);
      if (!is_new) copies.push_back({"Identity", {name->second}, {call.outputs[i]}});
    }
    Given attributes;
    for (const std::string_view message : function.defaults) {
      const EditableAttribute attribute = ReadEditableAttribute(message);
      attributes[attribute.name] = attribute;
    }
    for (const EditableAttribute& attribute : call.attributes) {
      attributes[attribute.name] = attribute;
    }

    for (const std::string_view message : function.nodes) {
      EditableNode node = ReadEditableNode(message);
      ForEachName(node, [&](std::string& name) {
        if (!names.contains(name)) names[name] = TakeName(prefix + name, value_names_);
        name = names[name];
      });
      ForEachNode(node, [&](EditableNode& one) {
        one.name = TakeName(prefix + (one.name.empty() ? one.op : one.name), node_names_);
        BindAttributes(one, attributes);
      });
      Add(std::move(node), nodes);
    }
    nodes.insert(nodes.end(), copies.begin(), copies.end());
  }

  const OnnxFunctions& functions_;
  EditableModel& model_;
  std::set<std::string> value_names_;
  std::set<std::string> node_names_;
};

}  // namespace

absl::Status InlineFunctions(std::string_view bytes, EditableModel& model) try {
  OnnxFunctions functions;
  for (const std::string_view message : wire::AllBytes(bytes, 25)) {
    SP_RETURN_IF_ERROR(AddFunction(message, functions));
  }
  Inliner(functions, model).Inline(model.graph);
  model.may_call_functions = false;
  return absl::OkStatus();
} catch (const protozero::exception& error) {
  return Malformed("a function is damaged (protobuf: ", error.what(), ")");
}

}  // namespace shapeproof
