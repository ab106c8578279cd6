#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "engine/graph/patch.h"

namespace shapeproof {

// The metadata entry that marks a guarded model. Its value starts the names of all added values.
inline constexpr const char* kGuardsKey = "shapeproof.guards";
inline constexpr const char* kShortestPrefix = "shapeproof/_";
// The output that is false when a check fails.
inline constexpr const char* kOkOutput = "shapeproof/ok";

// The patch that adds guards to a graph. It gives them names and constants.
class GuardModel : public GraphPatch {
 public:
  explicit GuardModel(const Graph& graph);

  int opset() const { return opset_; }
  const std::string& prefix() const { return prefix_; }
  bool has_ok_name() const { return has_ok_name_; }

  ValueId NewValue();
  // A value that takes the place of one of the model's own.
  ValueId NewGate();
  // Adds a node with the name of its one output, which is a new value unless it is given.
  ValueId Add(const char* op, std::vector<ValueId> inputs, Attributes attributes = {},
              ValueId output = kNoValue);
  // Names the node just added: "shapeproof/" and the text, made printable, short and unique.
  const std::string& NameLastNode(const std::string& text);
  // Makes the node just added one of another domain, in the form that it has at opset 1.
  void MoveLastNodeTo(const std::string& domain);

  ValueId Int(int64_t value);
  ValueId Ints(const std::vector<int64_t>& values);
  ValueId Bool(bool value);
  ValueId Float(double value, DType dtype);
  ValueId Constant(DType dtype, const Shape& shape, const void* data, size_t bytes);

 private:
  int opset_;
  std::string prefix_ = kShortestPrefix;
  bool has_ok_name_ = false;
  int value_count_ = 0;
  Node* last_node_ = nullptr;
  std::set<std::string> node_names_;
  std::map<std::tuple<DType, Shape, std::string>, ValueId> constants_;
};

// The graph without all that was added to it under that prefix.
absl::StatusOr<Graph> WithoutGuards(const Graph& graph, const std::string& prefix);

}  // namespace shapeproof
