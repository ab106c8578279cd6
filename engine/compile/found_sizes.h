// Lets the passes rewrite the steps that follow a data-dependent size, as they do any others.
#pragma once

#include "engine/compile/formulas.h"
#include "engine/compile/lowering.h"

namespace shapeproof {

// Learns the symbols in the shape of a kConcrete node's output that are elements of its inputs,
// such as the limit of a Range.
void FindSizesInElements(const Graph& graph, const Node& node, ValueId output,
                         const Analysis& analysis, Formulas& formulas, Lowered& lowered);

// Before the passes: gives `type.shape` to the values whose shapes are formulas of found sizes.
void ShowFoundShapes(const Analysis& analysis, Lowered& lowered);
// After them: moves those shapes to `found_shape`, marks the steps that use a found size as data
// dependent, and checks the sizes of the graph's tensors, which fused steps may never make.
void MarkDataDependentSteps(const Graph& graph, const Analysis& analysis, Lowered& lowered);

}  // namespace shapeproof
