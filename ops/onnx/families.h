#pragma once

#include "ops/registry.h"

namespace shapeproof::onnx {

void AddContainers(Registry& registry);
void AddConvolution(Registry& registry);
void AddElementwise(Registry& registry);
void AddGenerators(Registry& registry);
void AddIndexing(Registry& registry);
void AddLinear(Registry& registry);
void AddMovement(Registry& registry);
void AddPacking(Registry& registry);
void AddPadding(Registry& registry);
void AddRearranging(Registry& registry);
void AddReductions(Registry& registry);
void AddReshaping(Registry& registry);
void AddResizing(Registry& registry);
void AddSelection(Registry& registry);

}  // namespace shapeproof::onnx
