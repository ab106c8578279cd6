#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backends/device.h"
#include "engine/graph/graph.h"
#include "ops/lang/operands.h"
#include "solver/evaluator.h"

namespace shapeproof {

// kFailedPrecondition: "node 'NAME' breaks CONSTRAINT: WHY".
absl::Status Refusal(const Node& node, const std::string& constraint, const std::string& why);
// A fault of ours, so kInternal: "node 'NAME' breaks the guarantee OP.GUARANTEE: WHY".
absl::Status BrokenGuarantee(const Node& node, const char* guarantee, const std::string& why);

// Turns formulas into numbers, and tests obligations and types on actual tensors. Formulas are read
// through `evaluator`.
class Checker {
 public:
  Checker(const Graph& graph, Device& device, Evaluator& evaluator)
      : graph_(graph), device_(device), evaluator_(evaluator) {}

  // These reuse the room in their last argument.
  absl::Status Evaluate(const Exprs& formulas, std::vector<int64_t>& values);
  absl::Status Evaluate(const std::map<std::string, Exprs>& formulas, KernelParams& params);
  absl::Status Evaluate(const ElementCondition& condition, ElementRanges& ranges);
  // For a type whose elements are all tracked.
  absl::Status WriteElements(const TensorInfo& type, void* host);

  // A Refusal that gives the actual values. The first is for a condition, the second for elements.
  absl::Status Require(const Node& node, const Obligation& obligation);
  absl::Status Require(const Node& node, const Obligation& obligation, const ElementRanges& ranges,
                       const DeviceTensor& tensor);
  // The refusal for the element at a flat position.
  absl::Status BadElement(const Node& node, const Obligation& obligation, const Shape& shape,
                          int64_t position, const std::string& value);

  // For a type whose dims the evaluator can read. One that it cannot read matches no size.
  bool HasType(const DeviceTensor& actual, const TensorInfo& claimed);
  absl::Status ConfirmType(const Node& node, const TensorInfo& claimed, const DeviceTensor& actual);

 private:
  std::string InNumbers(const Message& message);
  // It reads the elements on the host.
  absl::Status RequireCategories(const Node& node, const Obligation& obligation,
                                 const DeviceTensor& tensor);

  const Graph& graph_;
  Device& device_;
  Evaluator& evaluator_;
};

}  // namespace shapeproof
