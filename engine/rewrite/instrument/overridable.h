#pragma once

// An initializer that the model also lists as an input is only a default: a feed may replace it.

#include <vector>

#include "engine/graph/graph.h"
#include "engine/rewrite/instrument/guard_chain.h"

namespace shapeproof {

// Those of which a proof may use more than the engine checks of a replacement.
std::vector<ValueId> OverridableInitializers(const Graph& graph);

// Makes inputs of them, but for those in `pinned`.
Graph WithInputsFor(Graph graph, const std::vector<ValueId>& overridable,
                    const std::vector<ValueId>& pinned);

// Undoes that, also in a patch of the result.
void RestoreDefaults(const Graph& original, Graph& graph);

// Which to pin to their stored values, from none to all that are small. Replacing the axes of a
// Squeeze, say, would leave nothing after it that could be guarded.
std::vector<std::vector<ValueId>> WaysToPin(const Graph& graph,
                                            const std::vector<ValueId>& overridable);

absl::Status RequireStoredValue(ValueId id, GuardChain& chain);

}  // namespace shapeproof
