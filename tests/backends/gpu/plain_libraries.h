// What Gpu says of its libraries, as plain loops.
#pragma once

#include "engine/backends/gpu/gpu.h"

namespace shapeproof::gpu {

void PlainProduct(const Product& product);
void PlainConvolution(const Convolution& convolution);
void PlainSort(const Pairs& in, const Pairs& out, int count, int key_bits);
void PlainSums(DType dtype, void* elements, int count, int length);
void PlainSelect(const uint8_t* flags, int count, int* positions, int* selected);

}  // namespace shapeproof::gpu
