#pragma once

#include "engine/prove/verify/analyzer.h"

namespace shapeproof {

// Exporters pass sizes through int32. Where one that does not fit would break the condition, it is
// required to fit: tracking what it has wrapped to would make every later formula useless.
bool RequireUnwrapped(Analyzer& analyzer, const Node& node, const Cond& condition);

}  // namespace shapeproof
