#include "engine/compile/fusion/diagonal_bands.h"

#include <algorithm>

namespace shapeproof::passes {

std::optional<DiagonalBands> DiagonalBands::Of(const Tensor& tensor, size_t most) {
  const int64_t rows = tensor.shape.end()[-2], columns = tensor.shape.back();
  if (tensor.size() == 0 || tensor.size() != rows * columns) return std::nullopt;
  const auto at = [&](int64_t row, int64_t column) {
    return tensor.as<uint8_t>() + (row * columns + column) * (BitWidth(tensor.dtype) / 8);
  };
  DiagonalBands bands;
  for (int64_t diagonal = 1 - rows; diagonal < columns; ++diagonal) {
    const int64_t row = std::max<int64_t>(-diagonal, 0), column = row + diagonal;
    if (!bands.elements.empty()) {
      if (std::equal(at(row, column), at(row, column + 1), bands.elements.back().begin())) continue;
      bands.starts.push_back(diagonal);
    }
    if (bands.elements.size() == most) return std::nullopt;
    bands.elements.emplace_back(at(row, column), at(row, column + 1));
  }
  for (int64_t row = 1; row < rows; ++row) {
    if (!std::equal(at(row, 1), at(row, columns), at(row - 1, 0))) return std::nullopt;
  }
  return bands;
}

}  // namespace shapeproof::passes
