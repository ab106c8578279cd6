#pragma once

#include <vector>

#include "absl/status/status.h"
#include "engine/runtime/type_check.h"

namespace shapeproof {

// Of a body's output, when the body has not run.
DType DTypeWithoutIterations(const Plan& plan, ValueId id);

// Collects one tensor from each iteration of a Loop or a Scan.
class Stack {
 public:
  // `each` is the body's output, and `all` the node's, which is its output number `place`.
  Stack(const Node& node, size_t place, ValueId each, ValueId all, Workspace& space)
      : node_(node), place_(place), each_(each), all_(all), space_(space) {}

  void Clear();
  // A refusal if its type is not that of the first.
  absl::Status Push(const RunValue& value);
  // Joins them on a new axis, which counts from the end if it is negative, and clears.
  absl::Status Finish(int64_t axis, bool reversed, RunValue& result);

 private:
  void DescribeEmpty(int64_t axis, DeviceTensor& result) const;

  const Node& node_;
  size_t place_;
  ValueId each_;
  ValueId all_;
  Workspace& space_;
  std::vector<RunValue> parts_;  // Those past `count_` only keep their room.
  size_t count_ = 0;
  TypeCheck like_first_{node_, space_}, has_axis_{node_, space_};
};

}  // namespace shapeproof
