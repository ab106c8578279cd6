#include "engine/formats/onnx/export.h"

#include <map>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/editable.h"
#include "engine/formats/onnx/node.h"
#include "engine/formats/onnx/value_info.h"
#include "engine/formats/onnx/wire_writer.h"
#include "engine/formats/onnx/writer.h"

namespace shapeproof {
namespace {

using wire::AppendBytes;
using wire::AppendInt;

// The IR version that came with an opset, so that older runtimes load older models.
int IrVersion(int opset) {
  constexpr std::pair<int, int> kSince[] = {{25, 13}, {24, 12}, {23, 11},
                                            {21, 10}, {19, 9},  {15, 8}};
  for (const auto& [first, version] : kSince) {
    if (opset >= first) return version;
  }
  return 7;
}

void AppendFloat(uint32_t number, float value, std::string& message) {
  protozero::add_varint_to_buffer(&message, wire::Fixed32(number));
  message.append(reinterpret_cast<const char*>(&value), sizeof value);
}

absl::StatusOr<std::string> TensorMessage(const StoredTensor& stored) {
  SP_ASSIGN_OR_RETURN(const Tensor tensor, stored.load());
  return EditableInitializer::Of("", tensor.dtype, tensor.shape,
                                 {tensor.as<char>(), tensor.bytes()})
      .rest;
}

// Appends the value of an attribute, and returns its type.
absl::StatusOr<OnnxAttributeType> AppendValue(const Attribute& value, std::string& message) {
  using enum OnnxAttributeType;
  if (const auto* real = std::get_if<float>(&value)) {
    AppendFloat(2, *real, message);
    return kFloat;
  }
  if (const auto* number = std::get_if<int64_t>(&value)) {
    AppendInt(3, *number, message);
    return kInt;
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    AppendBytes(4, *text, message);
    return kString;
  }
  if (const auto* stored = std::get_if<StoredTensor>(&value)) {
    SP_ASSIGN_OR_RETURN(const std::string tensor, TensorMessage(*stored));
    AppendBytes(5, tensor, message);
    return kTensor;
  }
  if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
    for (const float real : *reals) AppendFloat(7, real, message);
    return kFloats;
  }
  if (const auto* numbers = std::get_if<std::vector<int64_t>>(&value)) {
    for (const int64_t number : *numbers) AppendInt(8, number, message);
    return kInts;
  }
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
    for (const std::string& text : *texts) AppendBytes(9, text, message);
    return kStrings;
  }
  return Malformed("an attribute has no value");
}

class Exporter {
 public:
  Exporter(const Graph& graph, int opset) : graph_(graph), opsets_{{"", opset}} {}

  absl::StatusOr<std::string> Model() {
    SP_ASSIGN_OR_RETURN(std::string main,
                        GraphMessage("main", graph_.nodes, graph_.inputs, graph_.outputs));
    // Bodies read their constants from the main graph.
    for (const Value& value : graph_.values) {
      if (!value.constant) continue;
      SP_ASSIGN_OR_RETURN(std::string tensor, TensorMessage(*value.constant));
      AppendBytes(8, value.name, tensor);
      AppendBytes(5, tensor, main);
    }
    std::string model;
    AppendInt(1, IrVersion(opsets_[""]), model);
    AppendBytes(2, "shapeproof", model);
    AppendBytes(7, main, model);
    for (const auto& [domain, version] : opsets_) {
      std::string import;
      AppendBytes(1, domain, import);
      AppendInt(2, version, import);
      AppendBytes(8, import, model);
    }
    if (model.size() <= kMaxOnnxBytes) return model;
    return absl::ResourceExhaustedError("the model would be over protobuf's 2 GiB");
  }

 private:
  absl::StatusOr<std::string> GraphMessage(const std::string& name, const std::vector<Node>& nodes,
                                           const std::vector<ValueId>& inputs,
                                           const std::vector<ValueId>& outputs) {
    std::string message;
    for (const Node& node : nodes) {
      SP_ASSIGN_OR_RETURN(const std::string written, NodeMessage(node));
      AppendBytes(1, written, message);
    }
    AppendBytes(2, name, message);
    for (const ValueId id : inputs) AppendBytes(11, ValueMessage(graph_.values[id]), message);
    for (const ValueId id : outputs) AppendBytes(12, ValueMessage(graph_.values[id]), message);
    return message;
  }

  static std::string ValueMessage(const Value& value) {
    if (value.declared.dtype != DType::kUnknown) {
      return ValueInfoMessage(value.name, value.declared, "");
    }
    std::string message;
    AppendBytes(1, value.name, message);
    return message;
  }

  absl::StatusOr<std::string> NodeMessage(const Node& node) {
    std::string message;
    const auto name = [&](ValueId id) { return id == kNoValue ? "" : graph_.values[id].name; };
    for (const ValueId id : node.inputs) AppendBytes(1, name(id), message);
    for (const ValueId id : node.outputs) AppendBytes(2, name(id), message);
    AppendBytes(3, node.name, message);
    AppendBytes(4, node.op, message);
    const auto append_attribute = [&](const std::string& key, OnnxAttributeType type,
                                      std::string fields) {
      AppendBytes(1, key, fields);
      AppendInt(20, static_cast<int64_t>(type), fields);
      AppendBytes(5, fields, message);
    };
    for (const auto& [key, value] : node.attributes) {
      std::string fields;
      SP_ASSIGN_OR_RETURN(const OnnxAttributeType type, AppendValue(value, fields));
      append_attribute(key, type, std::move(fields));
    }
    for (const auto& [key, body] : node.bodies) {
      SP_ASSIGN_OR_RETURN(const std::string graph, GraphMessage(node.name + "." + key, body.nodes,
                                                                body.inputs, body.outputs));
      std::string fields;
      AppendBytes(6, graph, fields);
      append_attribute(key, OnnxAttributeType::kGraph, std::move(fields));
    }
    if (const Origin& origin = node.origin; !origin.file.empty()) {
      // As PyTorch's tracer writes it, which every IR version has room for.
      AppendBytes(6, absl::StrCat(origin.file, "(", origin.line, "): ", node.op), message);
    }
    if (!node.domain.empty()) AppendBytes(7, node.domain, message);
    opsets_.emplace(node.domain, node.opset);
    return message;
  }

  const Graph& graph_;
  std::map<std::string, int> opsets_;
};

}  // namespace

absl::StatusOr<std::string> ExportOnnx(const Graph& graph, int opset) {
  return Exporter(graph, opset).Model();
}

}  // namespace shapeproof
