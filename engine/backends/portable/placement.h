#pragma once

// Operators that choose each element by its place, or by an index that the place looks up.

#include <array>
#include <cmath>
#include <cstdint>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/layout.h"

namespace shapeproof {

// A tensor seen from one axis.
struct AroundAxis {
  int64_t outer, length, inner;

  static AroundAxis Of(absl::Span<const int64_t> shape, size_t axis) {
    return {DimProduct(shape, 0, axis), shape[axis], DimProduct(shape, axis + 1, shape.size())};
  }

  // The lines along the axis, and where each starts. Its elements are `inner` apart.
  SP_HOST_DEVICE int64_t lines() const { return outer * inner; }
  SP_HOST_DEVICE int64_t Start(int64_t line) const {
    return line / inner * length * inner + line % inner;
  }
};

// An item is one row.
struct TriluFunctor {
  AroundAxis rows;
  bool upper;
  const int64_t* diagonal;  // May be null.
  const void* in;
  void* out;
  int bytes;

  int64_t count() const { return rows.outer * rows.length; }
  int64_t cost() const { return rows.inner; }
  SP_HOST_DEVICE void operator()(int64_t item) const {
    const std::array<uint64_t, 2> zero{};
    const int64_t row = item % rows.length, k = diagonal != nullptr ? *diagonal : 0;
    for (int64_t column = 0, i = item * rows.inner; column < rows.inner; ++column, ++i) {
      const bool kept = upper ? column - row >= k : column - row <= k;
      CopyElement(bytes, kept ? in : zero.data(), kept ? i : 0, out, i);
    }
  }
};

struct EyeFunctor {
  int64_t size, columns, diagonal;
  DType dtype;
  void* out;

  int64_t count() const { return size; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    StoreAs(dtype, out, i, i % columns - i / columns == diagonal ? 1 : 0);
  }
};

// An item is one index. One that is out of range sets nothing.
struct OneHotFunctor {
  AroundAxis classes;
  DType index_dtype;
  const void* indices;
  const void* values;
  void* out;
  int bytes;

  int64_t count() const { return classes.lines(); }
  int64_t cost() const { return classes.length; }
  SP_HOST_DEVICE void operator()(int64_t line) const {
    double index = std::trunc(LoadAs<double>(index_dtype, indices, line));
    if (index < 0) index += static_cast<double>(classes.length);
    const int64_t start = classes.Start(line);
    for (int64_t i = 0; i < classes.length; ++i) {
      CopyElement(bytes, values, static_cast<double>(i) == index ? 1 : 0, out,
                  start + i * classes.inner);
    }
  }
};

// An item is one step of one sequence.
struct ReverseSequenceFunctor {
  AroundAxis second;
  bool time_first;
  const int64_t* lengths;
  const void* in;
  void* out;
  int bytes;

  int64_t count() const { return second.outer * second.length; }
  int64_t cost() const { return second.inner; }
  SP_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t row = item / second.length, column = item % second.length;
    const int64_t time = time_first ? row : column, length = lengths[time_first ? column : row];
    const int64_t moved = time < length ? length - 1 - 2 * time : 0;
    const int64_t source = item + moved * (time_first ? second.length : 1);
    for (int64_t i = 0; i < second.inner; ++i) {
      CopyElement(bytes, in, source * second.inner + i, out, item * second.inner + i);
    }
  }
};

// An item is one place in the cache.
struct TensorScatterFunctor {
  AroundAxis places;
  int64_t batch, updated;
  const int64_t* starts;  // May be null.
  const void* cache;
  const void* update;
  void* out;
  int bytes;

  int64_t count() const { return places.outer * places.length; }
  int64_t cost() const { return places.inner; }
  SP_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t row = item / places.length;
    const int64_t start = starts != nullptr ? starts[row / (places.outer / batch)] : 0;
    const int64_t step = FlooredRemainder(item % places.length - start, places.length);
    const int64_t source = step < updated ? row * updated + step : item;
    for (int64_t i = 0; i < places.inner; ++i) {
      CopyElement(bytes, step < updated ? update : cache, source * places.inner + i, out,
                  item * places.inner + i);
    }
  }
};

inline TriluFunctor DescribeTrilu(const KernelCall& call, const NodeAttributes& attributes) {
  const DeviceTensor& in = call.inputs[0];
  return {AroundAxis::Of(in.shape, in.shape.size() - 2),
          attributes.Flag("upper"),
          OptionalElements<int64_t>(call.inputs, 1),
          in.data,
          call.outputs[0].data,
          ElementBytes(in.dtype)};
}

inline OneHotFunctor DescribeOneHot(const KernelCall& call) {
  const DeviceTensor &indices = call.inputs[0], &values = call.inputs[2], &out = call.outputs[0];
  const AroundAxis classes = AroundAxis::Of(out.shape, ScalarParam(call, "axis"));
  return {classes, indices.dtype, indices.data, values.data, out.data, ElementBytes(values.dtype)};
}

inline ReverseSequenceFunctor DescribeReverseSequence(const KernelCall& call,
                                                      const NodeAttributes& attributes) {
  const DeviceTensor& in = call.inputs[0];
  return {AroundAxis::Of(in.shape, 1),
          attributes.Int("time_axis") == 0,
          Elements<int64_t>(call.inputs[1]),
          in.data,
          call.outputs[0].data,
          ElementBytes(in.dtype)};
}

inline TensorScatterFunctor DescribeTensorScatter(const KernelCall& call) {
  const DeviceTensor &cache = call.inputs[0], &update = call.inputs[1];
  const int64_t axis = ScalarParam(call, "axis");
  return {AroundAxis::Of(cache.shape, axis),
          cache.shape[0],
          update.shape[axis],
          OptionalElements<int64_t>(call.inputs, 2),
          cache.data,
          update.data,
          call.outputs[0].data,
          ElementBytes(cache.dtype)};
}

template <typename Launcher>
LaunchFunction MakeEye(Launcher& launcher, const KernelRequest& request) {
  if (ElementBytes(request.output_dtypes[0]) == 0) return nullptr;
  return Launching(launcher, [diagonal = AttributesOf(request).Int("k")](const KernelCall& call) {
    const DeviceTensor& out = call.outputs[0];
    return EyeFunctor{ElementCount(out.shape), out.shape[1], diagonal, out.dtype, out.data};
  });
}

}  // namespace shapeproof
