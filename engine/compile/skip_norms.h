// The normalisations of com.microsoft that add a skip first. Their last output is the sum, so
// decoders leave out the two statistics before it, and only a concrete step may do that.
#pragma once

#include "engine/compile/formulas.h"
#include "engine/compile/lowering.h"

namespace shapeproof {

inline constexpr size_t kSkipSumOutput = 3;

bool IsSkipNorm(const Node& node);

// As Formulas::AppendSteps, for such a node. Each statistic becomes a value that nothing reads.
bool AppendSkipNorm(const Node& node, const NodeAnalysis& proof, const Formulas& formulas,
                    Lowered& lowered);

}  // namespace shapeproof
