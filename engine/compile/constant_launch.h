#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/backends/device.h"
#include "engine/graph/graph.h"
#include "ops/lang/rule.h"

namespace shapeproof {

// One node on small tensors in the host's memory, outside any program. An input that is left out
// has DType::kUnknown.
class ConstantLaunch {
 public:
  // An error if the inputs break the rule, or if an output is too large to evaluate.
  static absl::StatusOr<ConstantLaunch> Prepare(const Graph& graph, const Node& node,
                                                const std::vector<Tensor>& inputs, Device& device);

  const Rule& rule() const { return *rule_; }
  // Their dtypes and shapes.
  const std::vector<DeviceTensor>& outputs() const { return call_.outputs; }
  std::optional<int64_t> data_size() const { return data_size_; }

  // For inputs that the rule cannot tell from the first ones.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs) const;
  // The same at other dtypes or attributes. Every output has the dtype `result`.
  absl::StatusOr<std::vector<Tensor>> RunAs(const std::vector<Tensor>& inputs, DType result,
                                            const Attributes& attributes) const;

 private:
  ConstantLaunch(const Node& node, const Rule& rule, Device& device)
      : node_(&node), rule_(&rule), device_(&device) {}

  absl::Status ApplyRule(const Graph& graph, const std::vector<Tensor>& inputs);
  absl::StatusOr<std::unique_ptr<Kernel>> KernelFor(const KernelCall& call,
                                                    const Attributes& attributes) const;

  const Node* node_;
  const Rule* rule_;
  Device* device_;
  KernelCall call_;
  bool has_data_size_ = false;
  std::optional<int64_t> data_size_;
};

}  // namespace shapeproof
