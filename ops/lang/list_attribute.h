// Attributes that are lists of floats or of strings. Floats read as a 1-D tensor, strings only by
// their size.
#pragma once

#include "ops/lang/term.h"

namespace shapeproof {

inline constexpr AttributeKind kFloatList{64};
inline constexpr AttributeKind kStringList{65};

}  // namespace shapeproof
