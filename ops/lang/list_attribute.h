// Attributes that are lists of floats or of strings. A rule can read only their size.
#pragma once

#include "ops/lang/term.h"

namespace shapeproof {

inline constexpr AttributeKind kFloatList{64};
inline constexpr AttributeKind kStringList{65};

}  // namespace shapeproof
