#pragma once

#include "engine/compile/program.h"

namespace shapeproof {

// Rewrites a program into a faster one. It comes with constants folded and without dead steps or
// shape subgraphs; dead steps are dropped again afterwards. A session calls this only if
// SessionOptions::fuse is set and Device::RunsFusedSteps.
void RunPasses(Program& program);

}  // namespace shapeproof
