// The families of operators that stand for whole layers of a network.
#pragma once

#include "ops/registry.h"

namespace shapeproof::onnx {

void AddActivations(Registry& registry);
void AddNormalizations(Registry& registry);
void AddPooling(Registry& registry);
void AddQuantization(Registry& registry);
void AddRecurrent(Registry& registry);

inline void AddNetworkLayers(Registry& registry) {
  for (const auto add :
       {AddActivations, AddNormalizations, AddPooling, AddQuantization, AddRecurrent}) {
    add(registry);
  }
}

}  // namespace shapeproof::onnx
