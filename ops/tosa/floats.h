// The bits of the float dtypes that TOSA has.
#pragma once

#include <cstdint>

#include "ops/types/dtype.h"

namespace shapeproof::tosa {

bool IsTosaFloat(DType dtype);

// Of the nearest value. One that is too large becomes infinite, or NaN where nothing is infinite.
uint32_t FloatBits(double value, DType dtype);
double FloatValue(uint32_t bits, DType dtype);

}  // namespace shapeproof::tosa
