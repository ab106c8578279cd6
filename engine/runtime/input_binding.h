#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "engine/graph/graph.h"
#include "engine/verify/domain.h"

namespace shapeproof {

struct InputBinding {
  std::vector<const Tensor*> tensors;  // In the order of Domain::inputs.
  std::vector<int64_t> dims;           // In the order of Domain::dims.
  // False where a dim is outside its default range, so that the proof says nothing.
  bool covered = true;
};

// kInvalidArgument for a wrong name, dtype or rank; kFailedPrecondition for sizes or values that
// the model or the user rules out.
absl::StatusOr<InputBinding> BindInputs(const Graph& graph, const Domain& domain,
                                        absl::Span<const NamedTensor> inputs);

}  // namespace shapeproof
