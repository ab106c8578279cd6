#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/compile/program.h"
#include "engine/prove/verify/domain.h"

namespace shapeproof {

// A set of input dims, with a bit for each. Those from the 64th on share one.
using DimSet = uint64_t;

inline constexpr DimSet kEveryDim = ~DimSet{0};

inline DimSet OnlyDim(size_t number) { return DimSet{1} << std::min<size_t>(number, 63); }

// Sets `dims_used` in each step of the main block. The storage must be assigned.
void FindDimUses(const Domain& domain, Program& program);

}  // namespace shapeproof
