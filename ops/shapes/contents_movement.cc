#include <algorithm>

#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"

namespace shapeproof {
namespace {

std::optional<Shape> Trackable(const Exprs& shape) {
  return TensorInfo{DType::kI64, shape}.TrackableShape();
}

// In elements, for a tensor whose elements are followed.
Exprs Strides(const Exprs& shape) {
  Exprs strides;
  for (int64_t d = 0; d < std::ssize(shape); ++d) {
    strides.push_back(Product(Part(shape, d + 1, std::ssize(shape))));
  }
  return strides;
}

// The elements of x at offset + position . strides, for each position in `shape`.
std::optional<Exprs> Strided(const TensorInfo& x, const Expr& offset, const Exprs& strides,
                             const Exprs& shape) {
  const std::optional<Shape> sizes = Trackable(shape);
  if (!x.contents.elements || !sizes) return std::nullopt;
  Exprs elements;
  for (int64_t flat = 0; flat < ElementCount(*sizes); ++flat) {
    Expr source = offset;
    for (int64_t d = std::ssize(*sizes) - 1, rest = flat; d >= 0; rest /= (*sizes)[d--]) {
      source = source + strides[d] * (rest % (*sizes)[d]);
    }
    const std::optional<Wide> at = source.constant();
    if (!at || *at < 0 || *at >= std::ssize(*x.contents.elements)) return std::nullopt;
    elements.push_back((*x.contents.elements)[static_cast<size_t>(*at)]);
  }
  return elements;
}

// Every element of x is in the result, if that has any.
Contents AllOf(const TensorInfo& x, bool keeps_last_axis) {
  Contents contents = {.bounds = x.contents.bounds};
  if (keeps_last_axis) contents.columns = x.contents.columns;
  return contents;
}

bool SameLastDim(const Exprs& a, const Exprs& b) {
  return !a.empty() && !b.empty() && a.back().Is(b.back());
}

Bounds Hull(const Bounds& a, const Bounds& b) {
  return {Min(a.low, b.low), Max(a.high, b.high), a.attained && b.attained};
}

std::optional<Exprs> ConcatenatedElements(const Tensors& parts, int64_t axis) {
  const std::optional<Shape> outer = Trackable(Part(*parts[0]->shape, 0, axis));
  const auto followed = [](const TensorInfo* part) { return part->contents.elements.has_value(); };
  if (!outer || !std::all_of(parts.begin(), parts.end(), followed)) return std::nullopt;
  Exprs elements;
  for (int64_t row = 0, rows = ElementCount(*outer); row < rows; ++row) {
    for (const TensorInfo* part : parts) {
      const int64_t width = std::ssize(*part->contents.elements) / rows;
      elements = Join(elements, Part(*part->contents.elements, row * width, (row + 1) * width));
      if (std::ssize(elements) > kMaxTrackedElements) return std::nullopt;
    }
  }
  return elements;
}

// Parts joined on the last axis are either all empty or none is, given their widths.
std::vector<Bounds> ConcatenatedColumns(const Tensors& parts) {
  std::vector<Bounds> columns;
  for (const TensorInfo* part : parts) {
    const std::optional<Shape> width = Trackable({part->shape->back()});
    if (!width || std::ssize(columns) > kMaxRank) return {};
    for (int64_t i = 0; i < (*width)[0]; ++i) columns.push_back(part->ColumnBounds(i, (*width)[0]));
  }
  return columns;
}

}  // namespace

Contents Reshaped(const TensorInfo& x, const Exprs& shape) {
  Contents contents = AllOf(x, SameLastDim(*x.shape, shape));
  contents.elements = x.contents.elements;
  return contents;
}

Contents Expanded(const TensorInfo& x, const Exprs& shape) {
  Contents contents = AllOf(x, SameLastDim(*x.shape, shape));
  if (!x.contents.elements) return contents;
  const Exprs aligned = Align(*x.shape, std::ssize(shape));
  Exprs strides = Strides(aligned);
  for (size_t d = 0; d < strides.size(); ++d) strides[d] = Select(aligned[d] == 1, 0, strides[d]);
  contents.elements = Strided(x, 0, strides, shape);
  return contents;
}

Contents Transposed(const TensorInfo& x, const Ints& perm) {
  Contents contents = AllOf(x, !perm.empty() && perm.back() == std::ssize(perm) - 1);
  if (!x.contents.elements) return contents;
  contents.elements = Strided(x, 0, Pick(Strides(*x.shape), perm), Pick(*x.shape, perm));
  return contents;
}

Contents Sliced(const TensorInfo& x, const Exprs& starts, const Exprs& steps, const Exprs& shape) {
  const auto same = [](const Expr& a, const Expr& b) { return a.Is(b); };
  const bool whole = std::equal(shape.begin(), shape.end(), x.shape->begin(), same);
  Contents contents = whole ? AllOf(x, false) : SomeOf(x);
  if (!x.contents.elements) return contents;
  Exprs strides = Strides(*x.shape);
  Expr offset = 0;
  for (size_t d = 0; d < strides.size(); ++d) {
    offset = offset + starts[d] * strides[d];
    strides[d] = strides[d] * steps[d];
  }
  contents.elements = Strided(x, offset, strides, shape);
  return contents;
}

Contents Concatenated(const Tensors& parts, int64_t axis) {
  Contents contents = {.elements = ConcatenatedElements(parts, axis)};
  for (const TensorInfo* part : parts) {
    const Expr& length = (*part->shape)[axis];
    if (length.Is(0)) continue;
    Bounds bounds = part->bounds();
    bounds.attained &= length.range().low > 0;
    contents.bounds = contents.bounds ? Hull(*contents.bounds, bounds) : bounds;
  }
  if (axis + 1 == std::ssize(*parts[0]->shape)) contents.columns = ConcatenatedColumns(parts);
  return contents;
}

Contents Gathered(const TensorInfo& data, const TensorInfo& indices, int64_t axis) {
  Contents contents = SomeOf(data);
  if (!data.contents.elements || !indices.contents.elements) return contents;
  const Exprs& shape = *data.shape;
  const Expr inner = Strides(shape)[axis];
  const std::optional<Shape> outer = Trackable(Part(shape, 0, axis));
  if (!outer) return contents;
  Exprs elements;
  for (int64_t row = 0; row < ElementCount(*outer); ++row) {
    for (const Expr& index : *indices.contents.elements) {
      const Expr position = row * shape[axis] + Select(index < 0, index + shape[axis], index);
      const std::optional<Exprs> picked = Strided(data, position * inner, {1}, {inner});
      if (!picked || std::ssize(elements) > kMaxTrackedElements) return contents;
      elements = Join(elements, *picked);
    }
  }
  contents.elements = std::move(elements);
  return contents;
}

Contents Tiled(const TensorInfo& x, const Exprs& shape) {
  Contents contents = AllOf(x, SameLastDim(*x.shape, shape));
  if (!x.contents.elements || !Trackable(shape) || x.contents.elements->empty()) return contents;
  // Each axis splits into one that counts the copies and one that runs through a copy.
  const Exprs strides = Strides(*x.shape);
  Exprs split_shape;
  Exprs split_strides;
  for (size_t d = 0; d < shape.size(); ++d) {
    split_shape.insert(split_shape.end(), {shape[d] / (*x.shape)[d], (*x.shape)[d]});
    split_strides.insert(split_strides.end(), {0, strides[d]});
  }
  contents.elements = Strided(x, 0, split_strides, split_shape);
  return contents;
}

Contents Shuffled(const TensorInfo& x) { return AllOf(x, false); }

Contents SomeOfOrZero(const TensorInfo& x) {
  return SomeOfEither(x, {x.dtype, Exprs(), Contents::Of({0})});
}

Contents SomeOf(const TensorInfo& x) {
  const Bounds all = x.bounds();
  return Contents::Within({all.low, all.high, all.low.Is(all.high)});
}

Contents SomeOfEither(const TensorInfo& a, const TensorInfo& b) {
  const Bounds all = Hull(a.bounds(), b.bounds());
  return Contents::Within({all.low, all.high, all.low.Is(all.high)});
}

Contents Listed(const Exprs& elements) { return {.elements = elements}; }

Contents Filled(const Expr& value, const Exprs& shape) {
  Contents contents = Contents::Within({value, value, true});
  if (const std::optional<Shape> sizes = Trackable(shape)) {
    contents.elements = Repeat(value, ElementCount(*sizes));
  }
  return contents;
}

Contents Stepped(const Expr& start, const Expr& step, const Expr& count) {
  const Expr last = start + (count - 1) * step;
  Contents contents =
      Contents::Within({Select(step > 0, start, last), Select(step > 0, last, start), true});
  if (const std::optional<Shape> size = Trackable({count})) {
    contents.elements = ScaleEach(Count(0, (*size)[0]), step, start);
  }
  return contents;
}

}  // namespace shapeproof
