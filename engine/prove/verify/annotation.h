#pragma once

#include <optional>
#include <string>

#include "engine/graph/graph.h"
#include "engine/prove/verify/domain.h"
#include "solver/prover.h"

namespace shapeproof {

// A declared type that does not bind is a claim to check, never a fact to rely on. Returns what is
// wrong with it. A dim name that is no input dim, and no formula of them, claims nothing.
std::optional<std::string> AnnotationFault(const Value& value, const TensorInfo& actual,
                                           const Domain& domain, Prover& prover);

}  // namespace shapeproof
