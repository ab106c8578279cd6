// The specification rounds each result in f16 and bf16, and so do the rules and the kernels. ONNX
// Runtime's CPU provider keeps a chain of such arithmetic in f32, and on x86 it casts an infinity
// to the least integer. Where that gives another size or index, a verdict must allow for both.
#pragma once

#include <vector>

#include "engine/prove/verify/symbolic_state.h"

namespace shapeproof {

// Before a node's rule is applied, in an analysis that does not follow the specification.
void ReviseHalves(SymbolicState& state, const Node& node);
// After it is, in any analysis. Sets Analysis::relies_on_halves if the outputs may differ.
void NoteHalves(SymbolicState& state, const Node& node, const Rule& rule,
                std::vector<TensorInfo>& outputs);

// Analyzes the graph again as ONNX Runtime computes it. What may fail only there becomes unknown,
// and what fails only by the specification gets a warning.
absl::Status CompareWithHalvesInF32(const Graph& graph, const DomainFlags& flags,
                                    const DomainPart& part, Z3Backend& z3, Analysis& analysis);

}  // namespace shapeproof
