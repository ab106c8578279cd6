#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/formats/onnx/editable.h"

namespace shapeproof {

// The metadata entry that marks a guarded model. Its value starts the names of all added values.
inline constexpr std::string_view kGuardsKey = "shapeproof.guards";
inline constexpr const char* kShortestPrefix = "shapeproof/_";
// The output that is false when a check fails.
inline constexpr const char* kOkOutput = "shapeproof/ok";

// Before it, each initializer is an input too, and no feed may replace one.
inline constexpr int64_t kFirstIrWithPlainInitializers = 4;

// A model that guards are being added to. It gives them names and constants.
class GuardModel {
 public:
  explicit GuardModel(EditableModel& model);

  int64_t opset() const { return opset_; }
  const std::string& prefix() const { return prefix_; }
  bool has_ok_name() const { return has_ok_name_; }

  std::string NewValue();
  // A value that takes the place of one of the model's own.
  std::string NewGate();
  // "shapeproof/" and the text, made printable, short and unique.
  std::string NewNodeName(const std::string& text);

  // Constants are initializers of the main graph, which every body can read.
  std::string Int(int64_t value);
  std::string Ints(const std::vector<int64_t>& values);
  std::string Bool(bool value);
  std::string Float(double value, DType dtype);
  std::string Constant(DType dtype, const Shape& shape, const void* data, size_t bytes);

 private:
  EditableModel& model_;
  int64_t opset_;
  std::string prefix_ = kShortestPrefix;
  bool has_ok_name_ = false;
  int value_count_ = 0;
  std::set<std::string> node_names_;
  std::map<std::string, std::string> constants_;  // Names, by their messages.
};

// Takes out all that was added to the graph under that prefix.
void RemoveGuards(EditableGraph& graph, const std::string& prefix);

}  // namespace shapeproof
