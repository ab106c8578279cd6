#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// No larger tensor is read or made, so no large weight is.
inline constexpr int64_t kMaxEvaluatedElements = int64_t{1} << 18;

// A tensor that depends on constants alone. Runtimes approximate Exp, Log and long sums each in its
// own way, but in all of them each element lies between those of `low` and `high`.
struct BoundedTensor {
  static BoundedTensor Exactly(const Tensor& tensor) { return {tensor, tensor}; }
  bool is_exact() const { return low.data == high.data; }

  Tensor low;
  Tensor high;
};

struct Evaluation {
  std::vector<BoundedTensor> outputs;
  // The value of the DataSize in the operator's rule, such as how many elements are not zero.
  std::optional<int64_t> data_size = {};
};

// Computes what a node makes of constants. The prover lies below the kernels, and is handed this.
// Many threads may use one at once.
class ConstantEvaluator {
 public:
  virtual ~ConstantEvaluator() = default;

  // An input that is left out has DType::kUnknown. It is an error if the node breaks its rule, has
  // no kernel, would take long, or gives what the specification leaves open.
  virtual absl::StatusOr<Evaluation> Evaluate(const Graph& graph, const Node& node,
                                              const std::vector<BoundedTensor>& inputs) const = 0;
};

}  // namespace shapeproof
