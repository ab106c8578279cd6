#include "ops/shapes/resize.h"

#include <algorithm>
#include <cmath>

#include "ops/shapes/exact_float.h"

namespace shapeproof {

absl::StatusOr<Exprs> ScaleClasses(const TensorInfo& scales) {
  const std::optional<std::vector<ExactFloat>> floats = FloatsOf(scales);
  if (!floats) {
    const std::vector<double> stored = StoredFloats(scales).value_or(std::vector<double>());
    const auto is_unusable = [](double scale) { return scale <= 0 || !std::isfinite(scale); };
    if (std::ranges::any_of(stored, is_unusable)) return Exprs(stored.size(), -1);
    return NotKnownYet("the value of the scales");
  }
  Exprs classes;
  for (const ExactFloat& scale : *floats) {
    const auto [above, below, precision, settled] = Settled(scale);
    classes.push_back(
        Select(above <= 0, -1, Select(above < below, 0, Select(above == below, 1, 2))));
  }
  return classes;
}

absl::StatusOr<Exprs> ScaledSizes(const Exprs& dims, const TensorInfo& scales) {
  const std::optional<std::vector<ExactFloat>> floats = FloatsOf(scales);
  if (!floats) return NotKnownYet("the value of the scales");
  Exprs sizes;
  sizes.reserve(dims.size());
  for (size_t d = 0; d < dims.size(); ++d) {
    const ExactFloat& scale = (*floats)[d];
    sizes.push_back(Floor(ExactFloat{dims[d], 1, scale.precision} * scale));
  }
  return sizes;
}

absl::StatusOr<Exprs> SizesKeepingAspect(const Ints& dims, const Ints& sizes, bool within) {
  float scale = within ? HUGE_VALF : 0;
  for (size_t d = 0; d < dims.size(); ++d) {
    const float ratio =
        dims[d] == 0 ? 1 : static_cast<float>(sizes[d]) / static_cast<float>(dims[d]);
    scale = within ? std::min(scale, ratio) : std::max(scale, ratio);
  }
  Exprs result;
  for (const int64_t dim : dims) {
    const float size = std::round(scale * static_cast<float>(dim));
    if (size > static_cast<float>(kMaxElements)) {
      return absl::ResourceExhaustedError("the output's shape is too large to work with");
    }
    result.emplace_back(static_cast<int64_t>(size));
  }
  return result;
}

}  // namespace shapeproof
