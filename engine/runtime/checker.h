#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "engine/device/device.h"
#include "engine/graph/graph.h"
#include "ops/lang/operands.h"
#include "solver/evaluator.h"

namespace shapeproof {

// Tests obligations and guarantees on actual tensors. Formulas are read through `evaluator`.
class Checker {
 public:
  Checker(const Graph& graph, Device& device, Evaluator& evaluator)
      : graph_(graph), device_(device), evaluator_(evaluator) {}

  // kFailedPrecondition, naming the node, the constraint and the actual values.
  absl::Status Require(const Node& node, const Obligation& obligation,
                       const std::vector<DeviceTensor>& values);

  // Holds a node's output to what was claimed of it, as far as the evaluator can read the claims.
  // A broken guarantee is a fault of ours: kInternal.
  absl::Status Confirm(const Node& node, const TensorInfo& claimed, const DeviceTensor& actual);

 private:
  absl::Status Refusal(const Node& node, const std::string& id, const Message& message,
                       const std::string& detail);
  // The position of the first element that breaks the condition.
  absl::StatusOr<std::optional<int64_t>> FindViolation(const ElementCondition& condition,
                                                       const DeviceTensor& tensor);
  absl::StatusOr<Wide> ElementAt(const DeviceTensor& tensor, int64_t position);
  absl::StatusOr<bool> HasContents(const Contents& claimed, const DeviceTensor& actual);

  const Graph& graph_;
  Device& device_;
  Evaluator& evaluator_;
};

}  // namespace shapeproof
