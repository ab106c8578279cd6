#pragma once

#include <cstdint>

#include "ops/types/tensor.h"

namespace shapeproof {

// To f16 or bf16, as Cast does.
void RoundToHalves(DType dtype, const float* in, void* out, int64_t size);

}  // namespace shapeproof
