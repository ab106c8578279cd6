#pragma once

#include <optional>
#include <string>

#include "engine/explain/explanation.h"
#include "solver/evaluator.h"

namespace shapeproof::html {

inline std::optional<Wide> SizeOf(const std::string& dim, const DimSizes& sizes) {
  for (const auto& [name, size] : sizes) {
    if (name == dim) return size;
  }
  return std::nullopt;
}

// Makes `evaluator` compute at these sizes. Dims that are expressions of others follow.
inline void BindDims(const Domain& domain, const DimSizes& sizes, Evaluator& evaluator) {
  evaluator.Reset();
  for (const InputDim& dim : domain.dims) {
    const std::optional<Wide> size = SizeOf(dim.name, sizes);
    if (size && dim.symbol != nullptr) evaluator.Bind(dim.symbol, *size);
  }
}

}  // namespace shapeproof::html
