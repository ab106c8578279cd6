#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/types/tensor.h"

namespace shapeproof::passes {

// A matrix whose elements follow from their diagonal, `column - row`, as a causal mask's do.
struct DiagonalBands {
  // Nothing unless the tensor is one such matrix, of at most `most` bands. Its elements are whole
  // bytes.
  static std::optional<DiagonalBands> Of(const Tensor& tensor, size_t most);

  std::vector<int64_t> starts;  // The first diagonal of each band but the lowest.
  std::vector<std::vector<uint8_t>> elements;
};

}  // namespace shapeproof::passes
