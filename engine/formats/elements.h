#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ops/types/tensor.h"

namespace shapeproof {

static_assert(std::endian::native == std::endian::little,
              "Elements are used as ONNX stores them, which is little-endian.");

// A file may hold any byte for true. Kernels, and ranges in proofs, count on 0 and 1.
inline void NormalizeBools(const Tensor& tensor) {
  if (tensor.dtype != DType::kBool) return;
  auto* const bytes = tensor.as<uint8_t>();
  std::transform(bytes, bytes + tensor.size(), bytes, [](uint8_t byte) { return byte != 0; });
}

// The bytes of one number: half an element if it is complex, and 1 if it is narrower than that.
inline int ScalarBytes(DType dtype) {
  const bool is_complex = dtype == DType::kC64 || dtype == DType::kC128;
  return std::max(1, BitWidth(dtype) / (is_complex ? 16 : 8));
}

}  // namespace shapeproof
