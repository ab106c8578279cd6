#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/prove/explain/explanation.h"
#include "solver/z3_backend.h"

namespace shapeproof {

struct FailingInputs {
  std::vector<NamedTensor> tensors;
  const Finding* finding = nullptr;  // Where they fail.
};

// Runs the graph on the tensors, and says whether that finding is what stops it.
using FailsAt = std::function<bool(const std::vector<NamedTensor>&, const Finding&)>;

// Inputs for the first finding whose failure can be confirmed, by the rules on concrete numbers or
// by `fails_at`. kNotFound says why there are none.
absl::StatusOr<FailingInputs> FindFailingInputs(const Graph& graph, const DomainFlags& flags,
                                                const Analysis& analysis,
                                                const Explanation& explanation,
                                                const FailsAt& fails_at, Z3Backend& z3);

}  // namespace shapeproof
