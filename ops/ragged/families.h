#pragma once

#include "ops/registry.h"

namespace shapeproof::ragged {

void AddNesting(Registry& registry);
void AddPacked(Registry& registry);

}  // namespace shapeproof::ragged
