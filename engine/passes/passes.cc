#include "engine/passes/passes.h"

namespace shapeproof {

absl::Status RunPasses(Program& /*program*/) { return absl::OkStatus(); }

}  // namespace shapeproof
