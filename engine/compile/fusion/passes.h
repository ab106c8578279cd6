// The passes, which rewrite a program into a faster one. Each keeps the results, up to rounding.
// The program comes with constants folded and without dead steps or shape subgraphs.
#pragma once

#include "engine/compile/program.h"

namespace shapeproof::passes {

// Notes the steps with which folding may turn quantised weights into floats.
void FindWeightSteps(Program& program);
// Notes which constants are cast up from f16 or bf16.
void TraceWidenedConstants(Program& program);

inline constexpr void (*kPassesBeforeFolding[])(Program&) = {FindWeightSteps,
                                                             TraceWidenedConstants};

// Makes quantised steps of integer products with their scales, and of float operators between
// DequantizeLinear and QuantizeLinear.
void StartQuantizedSteps(Program& program);
// Computes chains of f16 and bf16 steps in f32.
void WidenHalves(Program& program);
// Drops casts, pads, reshapes and transposes that change nothing, and scatters that change all.
// Spells BatchNormalization as Mul and Add.
void Simplify(Program& program);
// Spells a norm with a skip as Add and a norm, for the later passes to fuse.
void SplitSkipNorms(Program& program);
// Finds layer and RMS norms, whole or spelled out.
void FuseNorms(Program& program);
// Finds rotary embeddings that are spelled out with Neg and Concat.
void FuseRotary(Program& program);
// Makes a kActivation step of each clamp and curve, GELU and SiLU spelled out among them.
void FindActivations(Program& program);
void FuseAttention(Program& program);
// Makes a convolution of each ConvTranspose whose strides divide its taps.
void SplitTransposedConvolutions(Program& program);
// Gives 8-bit products their bias, residual, activation and QuantizeLinear.
void FuseQuantizedEpilogues(Program& program);
// Moves convolutions that give bytes, and the steps between them, to a layout with the channels
// last.
void PutByteChannelsLast(Program& program);
// Moves convolutions, and the steps between them, to a layout with the channels last.
void PutChannelsLast(Program& program);
// Gives products their scale, bias, residual and activation, and norms their residual.
void FuseEpilogues(Program& program);
// Gives MatMulNBits its bias, residual and activation.
void FuseNBitsEpilogues(Program& program);
// Leaves no kActivation step.
void FuseElementwise(Program& program);
// Makes one copy of each chain of steps that only move elements, or a view if they stay in order.
void MergeCopies(Program& program);
// Gives products and lookups the f16 or bf16 form of their weights.
void KeepWeightsNarrow(Program& program);
// Has an attention read its caches as they are stored, and append to them. It comes last, as the
// others expect one output.
void FuseCaches(Program& program);

// In the order in which they run.
inline constexpr void (*kPasses[])(Program&) = {
    StartQuantizedSteps,    WidenHalves,         Simplify,
    SplitSkipNorms,         FuseNorms,           FuseRotary,
    FindActivations,        FuseAttention,       SplitTransposedConvolutions,
    FuseQuantizedEpilogues, PutByteChannelsLast, PutChannelsLast,
    FuseEpilogues,          FuseNBitsEpilogues,  FuseElementwise,
    KeepWeightsNarrow,      MergeCopies,         FuseCaches};

// A step that lives only between passes, with the attributes of an activation.
inline constexpr const char* kActivation = "Activation";

}  // namespace shapeproof::passes
