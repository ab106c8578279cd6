#pragma once

// An ONNX model, taken apart just far enough to add, remove and rewire nodes. Each `rest` holds the
// other fields of a message, as the file spells them.

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ops/types/tensor.h"

namespace shapeproof {

struct EditableNode;

// A ValueInfoProto.
struct EditableValue {
  static EditableValue Of(std::string name, DType dtype, const Shape& shape);

  std::string name;
  std::string rest;
};

struct EditableInitializer {
  static EditableInitializer Of(std::string name, DType dtype, const Shape& shape,
                                std::string_view elements);

  std::string name;
  std::string_view stored;  // The whole message, in the model's file. Empty for a new one.
  std::string rest = {};    // Of a new one.
};

struct EditableGraph {
  std::vector<EditableNode> nodes;
  std::vector<EditableInitializer> initializers;
  std::vector<EditableValue> inputs;
  std::vector<EditableValue> outputs;
  std::vector<EditableValue> annotations;
  std::string rest;
};

struct EditableAttribute {
  static EditableAttribute Int(std::string name, int64_t value);

  std::string name;
  std::string rest = {};
  std::string reference = {};  // In a function, the attribute of the call that it stands for.
  std::vector<EditableGraph> graph = {};  // One or none.
};

struct EditableNode {
  // Null if there is no such graph.
  EditableGraph* Body(const std::string& attribute);

  std::string op;
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  std::string name = {};
  std::vector<EditableAttribute> attributes = {};
  std::string rest = {};
};

struct EditableModel {
  // `bytes`, which the reader has accepted, must outlive the result.
  static absl::StatusOr<EditableModel> Read(std::string_view bytes);
  std::string Bytes() const;

  // The version that the model has of the domain. It is given `version` if it has none.
  int64_t Import(const std::string& domain, int64_t version);

  int64_t ir_version = 0;
  bool may_call_functions = false;
  EditableGraph graph;
  std::string rest;
};

// Malformed wire data throws protozero::exception.
EditableNode ReadEditableNode(std::string_view message);
EditableAttribute ReadEditableAttribute(std::string_view message);

// Each of these goes into bodies too.
void ForEachNode(EditableNode& node, const std::function<void(EditableNode&)>& visit);
// Every mention of a value, where it is defined and where it is read.
void ForEachName(EditableNode& node, const std::function<void(std::string&)>& visit);
void ForEachName(EditableGraph& graph, const std::function<void(std::string&)>& visit);
// Makes the node read other values. A new name may in turn have a newer one.
void RenameReads(EditableNode& node, const std::map<std::string, std::string>& names);

// `wanted`, with a number added if it is taken. The result is taken from then on.
std::string TakeName(const std::string& wanted, std::set<std::string>& taken);

}  // namespace shapeproof
