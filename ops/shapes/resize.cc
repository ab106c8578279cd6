#include "ops/shapes/resize.h"

#include <algorithm>
#include <cmath>

#include "ops/shapes/axes.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

ExactFloats ScalesOf(const TensorInfo& scales, size_t count) {
  ExactFloats floats = SomeFloatsOf(scales).value_or(ExactFloats());
  floats.resize(count, ExactFloat::Unknown(kF32Precision));
  return floats;
}

int ClassOfNumber(double scale) {
  if (scale <= 0 || !std::isfinite(scale)) return -1;
  return scale < 1 ? 0 : scale == 1 ? 1 : 2;
}

Expr ClassOfScale(const ExactFloat& scale) {
  const ExactFloat zero = {0, 1, scale.precision, true}, one = {1, 1, scale.precision, true};
  return Select(scale.infinite != 0 || !IsLess(zero, scale), -1,
                Select(IsLess(scale, one), 0, Select(IsLess(one, scale), 2, 1)));
}

// The sizes that the scales in a range give.
Bounds SizesInRange(const ExactFloat& dim, const std::optional<FloatRange>& range) {
  const auto at = [&](double scale, const Expr& otherwise) {
    const std::optional<ExactFloat> exact = ExactFloat::Of(std::max(scale, 0.0), kF32Precision);
    const Expr size = exact ? Floor(dim * *exact) : Expr::Overflow();
    return size.overflowed() ? otherwise : size;
  };
  if (!range) return {0, kMaxElements};
  return {at(range->low, 0), at(range->high, kMaxElements)};
}

}  // namespace

Exprs ScaleClasses(const TensorInfo& scales, int64_t count) {
  const ExactFloats floats = ScalesOf(scales, count);
  Exprs low, high;
  for (int64_t i = 0; i < count; ++i) {
    Bounds bounds = {ClassOfScale(floats[i]), 2};
    if (floats[i].is_known() && !bounds.low.overflowed()) {
      bounds.high = bounds.low;
    } else if (const auto stored = StoredFloats(scales); stored && std::ssize(*stored) == count) {
      bounds.low = bounds.high = ClassOfNumber((*stored)[i]);
    } else if (const std::optional<FloatRange> range = FloatRangeOf(scales)) {
      bounds = {ClassOfNumber(range->low), ClassOfNumber(range->high)};
    } else {
      bounds.low = -1;
    }
    low.push_back(bounds.low);
    high.push_back(bounds.high);
  }
  return Join(low, high);
}

Exprs ScaledSizes(const Exprs& dims, const TensorInfo& scales) {
  const ExactFloats floats = ScalesOf(scales, dims.size());
  Exprs low, high;
  for (size_t d = 0; d < dims.size(); ++d) {
    const ExactFloat dim = ExactFloat::OfInteger(dims[d], kF32Precision);
    const Bounds bounds = floats[d].is_known() ? FloorBounds(dim * floats[d])
                                               : SizesInRange(dim, FloatRangeOf(scales));
    low.push_back(bounds.low);
    high.push_back(bounds.high);
  }
  return Join(low, high);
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
