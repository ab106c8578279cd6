#include <algorithm>

#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/partial.h"

namespace shapeproof {
namespace {

std::optional<Shape> Trackable(const Exprs& shape) {
  return TensorInfo{DType::kI64, shape}.TrackableShape();
}

// In elements, for a tensor whose elements are tracked.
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

// For a part of the elements that the bounds were for.
Bounds Loosened(const Bounds& bounds) {
  return {bounds.low, bounds.high, bounds.low.Is(bounds.high)};
}

// The bounds at `positions`, or none unless all of those are constants in range.
std::vector<Bounds> BoundsAt(const std::vector<Bounds>& all, const Exprs& positions) {
  std::vector<Bounds> picked;
  for (const Expr& position : positions) {
    const std::optional<Wide> at = position.constant();
    if (!at || *at < -std::ssize(all) || *at >= std::ssize(all)) return {};
    picked.push_back(Loosened(all[NormalAxis(static_cast<int64_t>(*at), all.size())]));
  }
  return picked;
}

// Every element lies in one of `parts`, if there are any.
void NarrowTo(const std::vector<Bounds>& parts, Contents& contents) {
  if (parts.empty()) return;
  Bounds all = parts[0];
  for (const Bounds& part : parts) all = Hull(all, part);
  contents.bounds = Loosened(all);
}

// Bounds on what a gather from a table of known elements can reach.
std::vector<Bounds> Reachable(const Exprs& table, const Bounds& indices) {
  const Interval reach = {indices.low.range().low, indices.high.range().high};
  std::vector<Bounds> reached;
  for (int64_t i = 0; i < std::ssize(table); ++i) {
    if (!reach.Contains(i) && !reach.Contains(i - std::ssize(table))) continue;
    reached.push_back({table[i], table[i]});
  }
  return reached;
}

std::optional<Exprs> ConcatenatedElements(const Tensors& parts, int64_t axis) {
  const std::optional<Shape> outer = Trackable(Part(*parts[0]->shape, 0, axis));
  const auto tracked = [](const TensorInfo* part) { return part->contents.elements.has_value(); };
  if (!outer || !std::all_of(parts.begin(), parts.end(), tracked)) return std::nullopt;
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

Contents ConcatenatedIntegers(const Tensors& parts, int64_t axis) {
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

Contents PaddedIntegers(const TensorInfo& x, const TensorInfo& filler, const Exprs& before,
                        const Exprs& shape) {
  Contents contents = SomeOfEither(x, filler);
  const std::optional<Shape> size = Trackable(shape);
  if (!size || size->size() != 1 || !x.contents.elements || !filler.contents.elements ||
      !before[0].constant()) {
    return contents;
  }
  Exprs& elements =
      contents.elements.emplace(Repeat(filler.contents.elements->front(), (*size)[0]));
  for (int64_t i = 0; i < std::ssize(*x.contents.elements); ++i) {
    const Wide at = i + *before[0].constant();
    if (at >= 0 && at < (*size)[0]) elements[static_cast<size_t>(at)] = (*x.contents.elements)[i];
  }
  return contents;
}

}  // namespace

Contents Reshaped(const TensorInfo& x, const Exprs& shape) {
  if (MovesByPosition(x))
    return Moved({&x}, [&](const Tensors& at) { return Reshaped(*at[0], shape); });
  Contents contents = AllOf(x, SameLastDim(*x.shape, shape));
  if (!shape.empty() && !x.shape->empty() && shape[0].Is((*x.shape)[0]))
    contents.rows = x.contents.rows;
  contents.elements = x.contents.elements;
  return contents;
}

Contents Expanded(const TensorInfo& x, const Exprs& shape) {
  if (MovesByPosition(x))
    return Moved({&x}, [&](const Tensors& at) { return Expanded(*at[0], shape); });
  Contents contents = AllOf(x, SameLastDim(*x.shape, shape));
  if (!x.contents.elements) return contents;
  const Exprs aligned = Align(*x.shape, std::ssize(shape));
  Exprs strides = Strides(aligned);
  for (size_t d = 0; d < strides.size(); ++d) strides[d] = Select(aligned[d] == 1, 0, strides[d]);
  contents.elements = Strided(x, 0, strides, shape);
  return contents;
}

Contents Transposed(const TensorInfo& x, const Ints& perm) {
  if (MovesByPosition(x))
    return Moved({&x}, [&](const Tensors& at) { return Transposed(*at[0], perm); });
  Contents contents = AllOf(x, false);
  const auto along = [&](int64_t axis) {
    if (axis + 1 == std::ssize(perm)) return x.contents.columns;
    return axis == 0 ? x.contents.rows : std::vector<Bounds>();
  };
  if (!perm.empty()) {
    contents.rows = along(perm.front());
    contents.columns = along(perm.back());
  }
  if (!x.contents.elements) return contents;
  contents.elements = Strided(x, 0, Pick(Strides(*x.shape), perm), Pick(*x.shape, perm));
  return contents;
}

Contents Sliced(const TensorInfo& x, const Exprs& starts, const Exprs& steps, const Exprs& shape) {
  if (MovesByPosition(x))
    return Moved({&x}, [&](const Tensors& at) { return Sliced(*at[0], starts, steps, shape); });
  const bool whole =
      std::equal(shape.begin(), shape.end(), x.shape->begin(), std::mem_fn(&Expr::Is));
  Contents contents = whole ? AllOf(x, false) : SomeOf(x);
  const auto kept = [&](const std::vector<Bounds>& all, size_t axis) {
    const std::optional<Shape> size = all.empty() ? std::nullopt : Trackable({shape[axis]});
    if (!size) return std::vector<Bounds>();
    std::vector<Bounds> part =
        BoundsAt(all, ScaleEach(Count(0, (*size)[0]), steps[axis], starts[axis]));
    if (part.size() < all.size()) NarrowTo(part, contents);
    return part;
  };
  contents.rows = kept(x.contents.rows, 0);
  contents.columns = kept(x.contents.columns, shape.size() - 1);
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
  return Moved(parts, [&](const Tensors& at) { return ConcatenatedIntegers(at, axis); });
}

Contents Gathered(const TensorInfo& data, const TensorInfo& indices, int64_t axis) {
  if (MovesByPosition(data))
    return Moved({&data}, [&](const Tensors& at) { return Gathered(*at[0], indices, axis); });
  Contents contents = SomeOf(data);
  const auto kept = [&](const std::vector<Bounds>& all, bool indexed) {
    if (!indexed) return BoundsAt(all, Count(0, std::ssize(all)));
    std::vector<Bounds> part = BoundsAt(all, indices.contents.elements.value_or(Exprs()));
    NarrowTo(part, contents);
    return indices.shape->size() == 1 ? part : std::vector<Bounds>();
  };
  contents.rows = kept(data.contents.rows, axis == 0);
  contents.columns = kept(data.contents.columns, axis + 1 == std::ssize(*data.shape));
  if (data.contents.elements && data.shape->size() == 1) {
    NarrowTo(Reachable(*data.contents.elements, indices.bounds()), contents);
  }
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

Contents Padded(const Tensors& inputs, const Exprs& before, const Exprs& shape) {
  const TensorInfo& x = *inputs[0];
  const TensorInfo zero = {x.dtype, Exprs(), Contents::Of({0})};
  const bool has_filler = inputs.size() > 2 && inputs[2] != nullptr;
  // Early opsets give a float filler as an attribute.
  if (!has_filler && !IsIntegral(x.dtype)) return {};
  const TensorInfo& filler = has_filler ? *inputs[2] : zero;
  return Moved({&x, &filler},
               [&](const Tensors& at) { return PaddedIntegers(*at[0], *at[1], before, shape); });
}

Contents Tiled(const TensorInfo& x, const Exprs& shape) {
  if (MovesByPosition(x))
    return Moved({&x}, [&](const Tensors& at) { return Tiled(*at[0], shape); });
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
  return IsIntegral(x.dtype) ? Contents::Within(Loosened(x.bounds())) : Contents();
}

Contents SomeOfEither(const TensorInfo& a, const TensorInfo& b) {
  return IsIntegral(a.dtype) ? Contents::Within(Loosened(Hull(a.bounds(), b.bounds())))
                             : Contents();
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
