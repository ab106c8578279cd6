#include "ops/shapes/slice.h"

#include "ops/shapes/axes.h"

namespace shapeproof {
namespace {

// Exporters write INT64_MAX and INT64_MIN for "all the way". No axis in memory is that long.
Expr Clamp(const Expr& position, const Expr& dim, const Expr& low, const Expr& high) {
  if (position.range().low > kMaxElements) return high;
  if (position.range().high < -kMaxElements - 1) return Min(low, high);
  return Min(Max(Select(position < 0, position + dim, position), low), high);
}

Expr Start(const Expr& dim, const Expr& start, const Expr& step) {
  return Clamp(start, dim, 0, Select(step > 0, dim, dim - 1));
}

}  // namespace

Exprs Spread(const Exprs& all, const Ints& axes, const Exprs& values) {
  Exprs result = all;
  for (size_t i = 0; i < axes.size(); ++i) result[NormalAxis(axes[i], all.size())] = values[i];
  return result;
}

Exprs SliceStarts(const Exprs& shape, const Exprs& starts, const Exprs& steps) {
  Exprs result;
  for (size_t d = 0; d < shape.size(); ++d) result.push_back(Start(shape[d], starts[d], steps[d]));
  return result;
}

Exprs SliceShape(const Exprs& shape, const Exprs& starts, const Exprs& ends, const Exprs& steps) {
  Exprs result;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Expr& dim = shape[d];
    if (starts[d].Is(0) && steps[d].Is(1) && ends[d].Is(dim)) {
      result.push_back(dim);
      continue;
    }
    const Expr before = Select(steps[d] > 0, 0, -1);
    // ONNX Runtime reads the largest int32 or int64 as "all the way", backwards too.
    const Cond to_front = steps[d] < 0 && (ends[d] == INT32_MAX || ends[d] == INT64_MAX);
    const Expr end = Select(to_front, -1, Clamp(ends[d], dim, before, dim + before));
    result.push_back(StepCount(Start(dim, starts[d], steps[d]), end, steps[d]));
  }
  return result;
}

Expr StepCount(const Expr& start, const Expr& limit, const Expr& step) {
  return Max(CeilDiv(limit - start, step), 0);
}

Exprs EvenParts(const Expr& size, int64_t count) {
  const Expr part = CeilDiv(size, count);
  return Join(Repeat(part, count - 1), {size - part * (count - 1)});
}

}  // namespace shapeproof
