#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/float_totals.h"

namespace shapeproof {
namespace {

using Binary = Expr (*)(const Expr&, const Expr&);

// Bounds on a sum of `fewest` to `most` elements of x.
Contents Sums(const TensorInfo& x, const Expr& fewest, const Expr& most) {
  const Bounds each = x.bounds();
  return Contents::Within({each.low * Select(each.low < 0, most, fewest),
                           each.high * Select(each.high < 0, fewest, most),
                           each.low.Is(each.high)});
}

// For a tensor whose elements are tracked, and that has some.
Contents Folded(const TensorInfo& x, const Ints& axes, const Expr& count, Binary combine) {
  const Exprs reduced(axes.begin(), axes.end());
  Ints order;
  if (!Unpack(Join(RemoveAxes(Count(0, std::ssize(*x.shape)), axes), reduced), order).ok()) {
    return {};
  }
  const Exprs grouped = Transposed(x, order).elements.value_or(Exprs());
  const auto group = static_cast<size_t>(count.range().low);
  Exprs results;
  for (size_t i = 0; i < grouped.size(); ++i) {
    if (i % group == 0) {
      results.push_back(grouped[i]);
    } else {
      results.back() = combine(results.back(), grouped[i]);
    }
  }
  return results.empty() ? Contents() : Listed(results);
}

bool HasKnownElements(const TensorInfo& x) {
  return x.contents.elements && !x.contents.elements->empty() && x.TrackableShape();
}

Cond IsNeverZero(const TensorInfo& x) {
  if (!IsIntegral(x.dtype)) return false;
  return x.bounds().low > 0 || x.bounds().high < 0;
}

}  // namespace

Contents Reduced(const std::string& op, const TensorInfo& x, const Ints& axes) {
  if (!IsIntegral(x.dtype)) return FloatTotals(op, x, axes);
  const Expr count = Product(Pick(*x.shape, axes));
  const bool is_max = op == "ReduceMax";
  if (op == "ReduceSum") {
    return HasKnownElements(x) ? Folded(x, axes, count, operator+) : Sums(x, count, count);
  }
  if (op == "ReduceProd" && HasKnownElements(x)) return Folded(x, axes, count, operator*);
  if (!is_max && op != "ReduceMin") return {};
  if (HasKnownElements(x)) return Folded(x, axes, count, is_max ? Max : Min);
  // Runtimes differ on the extreme of no elements.
  const Bounds each = x.bounds();
  const Interval any = RangeOf(x.dtype);
  if (each.attained && axes.size() == x.shape->size() && (count > 0).IsTrue()) {
    return Listed({is_max ? each.high : each.low});
  }
  return Between(Select(count > 0, each.low, any.low), Select(count > 0, each.high, any.high));
}

Contents RunningSums(const TensorInfo& x, int64_t axis, bool exclusive, bool reverse) {
  if (!IsIntegral(x.dtype)) return FloatTotals("CumSum", x, {axis});
  const Expr& length = (*x.shape)[axis];
  if (!HasKnownElements(x)) return exclusive ? Sums(x, 0, length - 1) : Sums(x, 1, length);
  const Exprs& elements = *x.contents.elements;
  const auto size = static_cast<int64_t>(length.range().low);
  const auto stride =
      static_cast<int64_t>(Product(Part(*x.shape, axis + 1, std::ssize(*x.shape))).range().low);
  Exprs sums(elements.size());
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const int64_t own = i / stride % size;
    for (int64_t other = 0; other < size; ++other) {
      const bool included = other == own ? !exclusive : (other > own) == reverse;
      if (included) sums[i] = sums[i] + elements[i + (other - own) * stride];
    }
  }
  return Listed(sums);
}

Contents Between(const Expr& low, const Expr& high) {
  return Contents::Within({low, high, low.Is(high)});
}

Contents DistinctPositions(const Expr& length, const Expr& count) {
  return Contents::Within({0, length - 1, count.Is(length)});
}

Exprs NonZeroCounts(const TensorInfo& x) {
  if (x.contents.elements) {
    Expr count = 0;
    for (const Expr& element : *x.contents.elements) count = count + Select(element != 0, 1, 0);
    return {count, count};
  }
  const Expr all = Product(*x.shape);
  if (!IsIntegral(x.dtype)) return {0, all};
  const Bounds each = x.bounds();
  return {Select(IsNeverZero(x), all, 0), Select(each.low == 0 && each.high == 0, 0, all)};
}

Contents NonZeroPositions(const TensorInfo& x) {
  const bool everywhere = IsNeverZero(x).IsTrue();
  Contents contents = Contents::Within({0, 0, everywhere});
  for (const Expr& dim : *x.shape) {
    contents.rows.push_back({0, dim - 1, everywhere});
    contents.bounds->high =
        contents.rows.size() == 1 ? dim - 1 : Max(contents.bounds->high, dim - 1);
  }
  return contents;
}

Contents PositionTuples(const Exprs& shape) {
  Contents contents = NonZeroPositions({DType::kBool, shape});
  std::swap(contents.rows, contents.columns);
  return contents;
}

}  // namespace shapeproof
