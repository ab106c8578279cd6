#pragma once

#include <array>

#include "ops/registry.h"

namespace shapeproof::onnx {

void AddActivations(Registry& registry);
void AddAttention(Registry& registry);
void AddContainers(Registry& registry);
void AddConvolution(Registry& registry);
void AddElementwise(Registry& registry);
void AddGenerators(Registry& registry);
void AddImages(Registry& registry);
void AddIndexing(Registry& registry);
void AddLinear(Registry& registry);
void AddLosses(Registry& registry);
void AddMicrosoftAttention(Registry& registry);
void AddMicrosoftFused(Registry& registry);
void AddMovement(Registry& registry);
void AddNormalizations(Registry& registry);
void AddPacking(Registry& registry);
void AddPadding(Registry& registry);
void AddPooling(Registry& registry);
void AddQuantization(Registry& registry);
void AddRandom(Registry& registry);
void AddRearranging(Registry& registry);
void AddRecurrent(Registry& registry);
void AddReductions(Registry& registry);
void AddReshaping(Registry& registry);
void AddResizing(Registry& registry);
void AddSelection(Registry& registry);
void AddSignal(Registry& registry);
void AddText(Registry& registry);

// clang-format off
inline constexpr std::array kFamilies = {
    AddActivations, AddAttention, AddContainers, AddConvolution, AddElementwise, AddGenerators,
    AddImages, AddIndexing, AddLinear, AddLosses, AddMicrosoftAttention, AddMicrosoftFused,
    AddMovement, AddNormalizations, AddPacking, AddPadding, AddPooling, AddQuantization, AddRandom,
    AddRearranging, AddRecurrent, AddReductions, AddReshaping, AddResizing, AddSelection, AddSignal,
    AddText};
// clang-format on

}  // namespace shapeproof::onnx
