#pragma once

#include <memory>
#include <utility>

#include "engine/backends/device.h"
#include "engine/graph/constant_evaluator.h"

namespace shapeproof {

// Evaluates constants with the kernels that a run uses, and widens each result by what another
// runtime may give in its place.
class KernelEvaluator final : public ConstantEvaluator {
 public:
  // For a device that shares the host's memory, and that many threads may use.
  explicit KernelEvaluator(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  absl::StatusOr<Evaluation> Evaluate(const Graph& graph, const Node& node,
                                      const std::vector<BoundedTensor>& inputs) const override;

 private:
  std::unique_ptr<Device> device_;
};

}  // namespace shapeproof
