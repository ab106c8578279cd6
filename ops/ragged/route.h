#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "ops/lang/instance.h"
#include "ops/ragged/use.h"

namespace shapeproof::ragged {

// Where the two axes of a ragged tensor lie.
struct Axes {
  int64_t component = 0;
  int64_t ragged = 1;
};

// What a standard operator does with the axes of its ragged input.
struct Route {
  std::string refusal = {};  // Why it cannot, if it cannot.
  // Empty if the outputs are dense.
  std::optional<Axes> output = {};
};

// `x` is the first ragged input, and `instance` has the rule's params and outputs.
absl::StatusOr<Route> RouteOf(RaggedUse use, const Operands& operands, const TensorInfo& x,
                              const Instance& instance);

}  // namespace shapeproof::ragged
