#pragma once

#include "absl/status/status.h"
#include "engine/backends/device.h"
#include "engine/compile/program.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// Puts constants in place of the steps that read only constants. A large one is computed when it
// is loaded, so that it need not outlive its packing; `device` must outlive the program for that.
absl::Status FoldConstants(const Graph& graph, Device& device, Program& program);

}  // namespace shapeproof
