// What Gpu says of its libraries, as simple loops.
#pragma once

#include "engine/backends/gpu/gpu.h"

namespace shapeproof::gpu {

void ReferenceProduct(const Product& product);
void ReferenceConvolution(const Convolution& convolution);
void ReferenceSort(const Pairs& in, const Pairs& out, int count, int key_bits);
void ReferenceSums(DType dtype, void* elements, int count, int length);
void ReferenceSelect(const uint8_t* flags, int count, int* positions, int* selected);

}  // namespace shapeproof::gpu
