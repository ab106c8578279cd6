#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/runtime/workspace.h"
#include "ops/lang/instance.h"

namespace shapeproof {

// Applies a node's rule to the tensors that it has now. The rule is shown as few of their elements
// as will do, so that its answer holds for other tensors of the same shapes.
class RuleApplier {
 public:
  struct Applied {
    Instance instance;
    // Set if the rule has a DataSize that was not given. The outputs' shapes are then not right.
    std::optional<Interval> size_bounds;
  };

  RuleApplier(const Node& node, const Rule& rule, Workspace& space)
      : node_(node), rule_(rule), space_(space), listed_(node.inputs.size()) {}

  // Checks every obligation too.
  absl::StatusOr<Applied> Apply(std::optional<int64_t> data_size);

  // Whether answers may depend on the elements of an input that is given.
  bool Reads(size_t input) const;
  // Changes whenever Reads comes to cover more.
  int generation() const { return generation_; }

 private:
  absl::StatusOr<TensorInfo> Describe(size_t input, std::deque<StoredTensor>& fetched) const;
  // `asked` is set to the last input whose elements the rule wanted and was not shown.
  absl::StatusOr<Applied> Attempt(std::optional<int64_t> data_size, int& asked) const;
  // False if showing the rule more would not help.
  bool Widen(const Applied& applied, int asked);
  // The size of the smallest input that the rule is not shown yet, or 0.
  int64_t NextLargerInput() const;

  const Node& node_;
  const Rule& rule_;
  Workspace& space_;
  std::vector<bool> listed_;  // By input: the rule takes it as a list.
  int64_t shown_size_ = 0;    // Any other input is shown if it has no more elements than this.
  int generation_ = 0;
};

}  // namespace shapeproof
