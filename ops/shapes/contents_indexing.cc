// Gathers and scatters on small tensors, with which exporters read and edit shapes.

#include <set>

#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/partial.h"

namespace shapeproof {
namespace {

// For a tensor whose elements are tracked.
std::optional<Shape> TrackedShape(const TensorInfo& x) {
  return x.contents.elements ? x.TrackableShape() : std::nullopt;
}

// Empty unless the index is a constant that is in bounds.
std::optional<int64_t> PositionOf(const Expr& index, int64_t length) {
  const std::optional<Wide> at = index.constant();
  if (!at || *at < -length || *at >= length) return std::nullopt;
  return NormalAxis(static_cast<int64_t>(*at), length);
}

// The flat positions in `data` that the indices name along one axis.
std::optional<Ints> AxisPositions(const TensorInfo& data, const TensorInfo& indices, int64_t axis) {
  const std::optional<Shape> shape = TrackedShape(data);
  const std::optional<Shape> extent = TrackedShape(indices);
  if (!shape || !extent) return std::nullopt;
  Ints positions;
  for (const Expr& index : *indices.contents.elements) {
    const std::optional<int64_t> along = PositionOf(index, (*shape)[axis]);
    if (!along) return std::nullopt;
    int64_t position = 0;
    int64_t rest = std::ssize(positions);
    for (int64_t d = std::ssize(*shape) - 1, stride = 1; d >= 0; stride *= (*shape)[d--]) {
      position += stride * (d == axis ? *along : rest % (*extent)[d]);
      rest /= (*extent)[d];
    }
    positions.push_back(position);
  }
  return positions;
}

// The flat positions in `data` of the slices that tuples of indices name.
std::optional<Ints> TuplePositions(const TensorInfo& data, const TensorInfo& indices) {
  const std::optional<Shape> shape = TrackedShape(data);
  const std::optional<Shape> extent = TrackedShape(indices);
  if (!shape || !extent || extent->back() == 0) return std::nullopt;
  const int64_t depth = extent->back();
  const int64_t slice = ElementCount(Shape(shape->begin() + depth, shape->end()));
  const Exprs& tuples = *indices.contents.elements;
  Ints positions;
  for (size_t first = 0; first < tuples.size(); first += depth) {
    int64_t slices_before = 0;
    for (int64_t d = 0; d < depth; ++d) {
      const std::optional<int64_t> along = PositionOf(tuples[first + d], (*shape)[d]);
      if (!along) return std::nullopt;
      slices_before = slices_before * (*shape)[d] + *along;
    }
    for (int64_t i = 0; i < slice; ++i) positions.push_back(slices_before * slice + i);
  }
  return positions;
}

Contents Read(const TensorInfo& data, const std::optional<Ints>& positions) {
  Contents contents = SomeOf(data);
  if (positions) contents.elements = Pick(*data.contents.elements, *positions);
  return contents;
}

Contents Written(const TensorInfo& data, const std::optional<Ints>& positions,
                 const TensorInfo& updates) {
  // Of two updates to one place, either may win.
  if (!positions || !updates.contents.elements ||
      std::set(positions->begin(), positions->end()).size() != positions->size()) {
    return SomeOfEither(data, updates);
  }
  Exprs elements = *data.contents.elements;
  for (size_t i = 0; i < positions->size(); ++i) {
    elements[(*positions)[i]] = (*updates.contents.elements)[i];
  }
  return Listed(elements);
}

}  // namespace

Contents GatheredElements(const TensorInfo& data, const TensorInfo& indices, int64_t axis) {
  return Moved({&data}, [&](const Tensors& at) {
    return Read(*at[0], AxisPositions(*at[0], indices, axis));
  });
}

Contents GatheredByTuples(const TensorInfo& data, const TensorInfo& indices, int64_t batch_dims) {
  return Moved({&data}, [&](const Tensors& at) {
    return Read(*at[0], batch_dims == 0 ? TuplePositions(*at[0], indices) : std::nullopt);
  });
}

Contents ScatteredElements(const TensorInfo& data, const TensorInfo& indices,
                           const TensorInfo& updates, int64_t axis) {
  return Moved({&data, &updates}, [&](const Tensors& at) {
    return Written(*at[0], AxisPositions(*at[0], indices, axis), *at[1]);
  });
}

Contents ScatteredByTuples(const TensorInfo& data, const TensorInfo& indices,
                           const TensorInfo& updates) {
  return Moved({&data, &updates}, [&](const Tensors& at) {
    return Written(*at[0], TuplePositions(*at[0], indices), *at[1]);
  });
}

}  // namespace shapeproof
