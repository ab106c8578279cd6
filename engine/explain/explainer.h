#pragma once

#include "engine/explain/explanation.h"
#include "engine/verify/verifier.h"

namespace shapeproof {

// `analysis` is what Verify gave for this graph and these options.
Explanation Explain(const Graph& graph, const VerifyOptions& options, const Analysis& analysis);

}  // namespace shapeproof
