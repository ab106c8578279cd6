#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ops/types/attribute.h"
#include "ops/types/tensor.h"

namespace shapeproof {

// An index into Graph::values.
using ValueId = int;
// An optional input or output that is left out.
inline constexpr ValueId kNoValue = -1;

// The reader's number for the part of a file that a node or a graph was read from. By it a writer
// finds what the Graph has no room for.
using SourceId = int;
inline constexpr SourceId kNoSource = -1;

// A size of 0 or more, or a name. The empty name is a dim that the file says nothing about.
using DeclaredDim = std::variant<int64_t, std::string>;

// What the file claims about a value. Only for a graph input is it a fact.
struct DeclaredType {
  DType dtype = DType::kUnknown;  // Also for a kind of map that has no dtype.
  std::optional<std::vector<DeclaredDim>> shape;
  // With these, the dtype and shape are those of the tensors inside.
  bool is_sequence = false;
  bool is_optional = false;
  // A value that does not have this type is then a failure, not just a wrong annotation.
  bool is_binding = false;
};

struct Value {
  std::string name;
  DeclaredType declared;
  std::optional<StoredTensor> constant;
  // For a constant that is only a default: the type of the feed that may replace it.
  std::optional<DeclaredType> overridable = {};
  bool is_redeclared = false;  // So `declared` is not what the file says.
};

class ConstantEvaluator;
struct Node;

// The body of a control-flow node. Its values are in the same table as all others, and its nodes
// may read those of the graphs around it.
struct Subgraph {
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  SourceId source = kNoSource;
};

// Where a node came from in the author's program. What the exporter did not record is empty, or 0.
struct Origin {
  std::string module = {};  // "encoder.layer.0.attention"
  std::string file = {};
  int line = 0;
  std::string code = {};  // The text of that line.
};

struct Node {
  std::string name = {};    // Never empty.
  std::string domain = {};  // Empty for the standard ONNX operators.
  std::string op = {};
  int opset = 0;  // The version of `domain` that the model imports.
  std::vector<ValueId> inputs = {};
  std::vector<ValueId> outputs = {};
  Attributes attributes = {};
  std::map<std::string, Subgraph> bodies = {};  // By attribute name.
  Origin origin = {};
  SourceId source = kNoSource;
};

// Every value is a graph input, a constant or the output of one node, unless a patch took it out.
// A node comes after those that make its inputs. The caller must feed the inputs: none is a
// constant.
struct Graph : Subgraph {
  std::vector<Value> values;
  int opset = 0;  // Of the standard ONNX operators, if a file imports them.
  // What an ONNX file says of itself: its IR version, and the newest opset of each domain in it.
  int64_t ir_version = 0;
  std::map<std::string, int64_t> imports = {};
  // Whoever loads the graph sets it, so every proof about the graph and its rewrites has the same.
  // Without one, only the rules say what nodes make of constants.
  const ConstantEvaluator* evaluator = nullptr;
};

}  // namespace shapeproof
