#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "engine/backends/device.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/domain.h"
#include "solver/evaluator.h"

namespace shapeproof {

struct InputBinding {
  std::vector<const Tensor*> tensors;  // In the order of Domain::inputs.
  std::vector<int64_t> dims;           // In the order of Domain::dims.
  // The last dims that were found to meet the domain's relations.
  std::optional<std::vector<int64_t>> related;
  Evaluator evaluator;
};

std::vector<std::string> InputNames(const Graph& graph);

// kInvalidArgument for a wrong name, dtype or rank; kFailedPrecondition for sizes or values that
// the model or the user rules out. `domain` covers everything. `binding` is empty or from an
// earlier call; its room is reused.
absl::Status BindInputs(const Graph& graph, const Domain& domain,
                        absl::Span<const NamedTensor> inputs, Device& device,
                        InputBinding& binding);

// Whether a proof over `domain` is about these inputs, which BindInputs has admitted. If so, `dims`
// are the sizes of its dims.
bool Covers(const Domain& domain, const std::vector<const Tensor*>& tensors,
            std::vector<int64_t>& dims);
void BindDims(const Domain& domain, const std::vector<int64_t>& dims, Evaluator& evaluator);

}  // namespace shapeproof
