#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/onnx/tensor.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// AttributeProto.AttributeType.
enum class OnnxAttributeType : int64_t {
  kUndefined = 0,
  kFloat = 1,
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kGraph = 5,
  kFloats = 6,
  kInts = 7,
  kStrings = 8,
  kSparseTensor = 11,
  kType = 13,
};

// A node whose values are still names and whose opset and attributes are not yet set.
struct OnnxNode {
  Node node;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string overload;
  std::vector<std::string_view> attributes;  // AttributeProtos.

  bool IsConstant() const { return node.domain.empty() && node.op == "Constant"; }
};

// "ai.onnx" is another name for the empty domain.
std::string CanonicalDomain(std::string_view domain);

// Reads a NodeProto. `index`, its place in the file, names it if nothing else does. Malformed wire
// data throws protozero::exception.
absl::StatusOr<OnnxNode> ReadOnnxNode(std::string_view message, size_t index);

// What an AttributeProto is called, and what it holds if that is a graph or a reference.
struct AttributeHeader {
  std::string name;
  std::string reference;  // In a function, the attribute of the call that it stands for.
  std::optional<std::string_view> graph;
};
AttributeHeader ReadAttributeHeader(std::string_view message);
absl::StatusOr<Attribute> ReadAttributeValue(std::string_view message, OnnxTensorReader& tensors);

// The tensor that a Constant node stands for.
absl::StatusOr<StoredTensor> ConstantValue(const OnnxNode& constant);

}  // namespace shapeproof
