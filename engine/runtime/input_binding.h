#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "engine/device/device.h"
#include "engine/graph/graph.h"
#include "engine/verify/domain.h"

namespace shapeproof {

struct InputBinding {
  std::vector<const Tensor*> tensors;  // In the order of Domain::inputs.
  std::vector<int64_t> dims;           // In the order of Domain::dims.
  // False where a dim is outside its default range, so that the proof says nothing.
  bool covered = true;
  // The last dims that were found to meet the domain's relations.
  std::optional<std::vector<int64_t>> related;
};

std::vector<std::string> InputNames(const Graph& graph);

// kInvalidArgument for a wrong name, dtype or rank; kFailedPrecondition for sizes or values that
// the model or the user rules out. `binding` is empty or from an earlier call; its room is reused.
absl::Status BindInputs(const Graph& graph, const Domain& domain,
                        absl::Span<const NamedTensor> inputs, Device& device,
                        InputBinding& binding);

}  // namespace shapeproof
