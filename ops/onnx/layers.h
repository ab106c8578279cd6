// The families of operators that stand for whole layers of a network.
#pragma once

#include "ops/registry.h"

namespace shapeproof::onnx {

void AddActivations(Registry& registry);
void AddAttention(Registry& registry);
void AddImages(Registry& registry);
void AddLosses(Registry& registry);
void AddMicrosoftAttention(Registry& registry);
void AddMicrosoftFused(Registry& registry);
void AddNormalizations(Registry& registry);
void AddPooling(Registry& registry);
void AddQuantization(Registry& registry);
void AddRandom(Registry& registry);
void AddRecurrent(Registry& registry);
void AddSignal(Registry& registry);
void AddText(Registry& registry);

inline void AddNetworkLayers(Registry& registry) {
  for (const auto add : {AddActivations, AddAttention, AddImages, AddLosses, AddMicrosoftAttention,
                         AddMicrosoftFused, AddNormalizations, AddPooling, AddQuantization,
                         AddRandom, AddRecurrent, AddSignal, AddText}) {
    add(registry);
  }
}

}  // namespace shapeproof::onnx
