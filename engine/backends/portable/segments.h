#pragma once

// What the functors on packed ragged tensors share. Their rules are in ops/ragged/packed.cc.

#include <cstdint>

#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/layout.h"

namespace shapeproof {

// The components of a packed axis. Constants are folded before their offsets are checked, so even
// bad offsets must name no row outside the axis.
struct Segments {
  struct Span {
    int64_t begin, length;
  };

  const int64_t* offsets;
  int64_t count, total;

  static Segments Of(const DeviceTensor& offsets, int64_t total) {
    return {Elements<int64_t>(offsets), offsets.shape[0] - 1, total};
  }

  SP_HOST_DEVICE Span At(int64_t component) const {
    const int64_t begin = Within(offsets[component], 0);
    return {begin, Within(offsets[component + 1], begin) - begin};
  }

  // The component that holds a row, if there is any.
  SP_HOST_DEVICE int64_t Owner(int64_t row) const {
    int64_t first = 0;
    for (int64_t last = count - 1; first < last;) {
      const int64_t middle = (first + last + 1) / 2;
      if (offsets[middle] <= row) {
        first = middle;
      } else {
        last = middle - 1;
      }
    }
    return first;
  }

  int64_t mean_length() const { return total / (count > 0 ? count : 1) + 1; }

 private:
  SP_HOST_DEVICE int64_t Within(int64_t offset, int64_t least) const {
    return offset < least ? least : offset > total ? total : offset;
  }
};

// Finds each row's component once, for the many elements of that row.
struct OwnersFunctor {
  Segments segments;
  int64_t* owners;

  int64_t count() const { return segments.total; }
  int64_t cost() const { return 8; }
  SP_HOST_DEVICE void operator()(int64_t row) const { owners[row] = segments.Owner(row); }
};

// The params `component_axis` and `axis`.
struct SegmentAxes {
  explicit SegmentAxes(const KernelCall& call)
      : component(ScalarParam(call, "component_axis")), ragged(ScalarParam(call, "axis")) {}

  // Strides with 0 on both axes.
  Strides Without(Strides strides) const {
    strides[component] = strides[ragged] = 0;
    return strides;
  }

  int64_t component, ragged;
};

// As an operand of a layout, these give the coordinate on one axis.
inline Strides CoordinateStrides(size_t rank, int64_t axis) {
  Strides strides(rank, 0);
  strides[axis] = 1;
  return strides;
}

}  // namespace shapeproof
