#pragma once

#include "engine/prove/explain/explanation.h"
#include "engine/prove/verify/verifier.h"

namespace shapeproof {

// `analysis` is what Verify gave for this graph and these flags. What the solver has no time left
// for is left out.
Explanation Explain(const Graph& graph, const DomainFlags& flags, const Analysis& analysis,
                    Z3Backend& z3);

}  // namespace shapeproof
