#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/onnx_tensor.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// A node whose values are still names and whose opset is not yet set.
struct OnnxNode {
  Node node;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  bool IsConstant() const { return node.domain.empty() && node.op == "Constant"; }
};

// "ai.onnx" is another name for the empty domain.
std::string CanonicalDomain(std::string domain);

// Reads a NodeProto. `index`, its place in the file, names it if nothing else does. Malformed wire
// data throws protozero::exception.
absl::StatusOr<OnnxNode> ReadOnnxNode(std::string_view message, size_t index,
                                      OnnxTensorReader& tensors);

// The tensor that a Constant node stands for.
absl::StatusOr<StoredTensor> ConstantValue(const OnnxNode& constant);

}  // namespace shapeproof
