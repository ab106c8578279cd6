#pragma once

#include "ops/registry.h"

namespace shapeproof::ragged {

void AddNesting(Registry& registry);
void AddPacked(Registry& registry);

inline void AddAll(Registry& registry) {
  AddNesting(registry);
  AddPacked(registry);
}

}  // namespace shapeproof::ragged
