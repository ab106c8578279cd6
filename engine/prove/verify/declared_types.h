#pragma once

#include "engine/prove/verify/analyzer.h"

namespace shapeproof {

// If the type declared for `id` is binding, requires it of `value`, and fills in from it what is
// not known.
void RequireDeclaredType(Analyzer& analyzer, const Node& node, ValueId id, AbstractValue& value);

}  // namespace shapeproof
