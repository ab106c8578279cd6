#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/backends/cpu/gemm.h"
#include "engine/backends/portable/window.h"

namespace shapeproof {

// The first place along an axis from which `tap` reaches `coordinate` or beyond.
inline int64_t FirstToReach(const Window& window, int axis, int64_t tap, int64_t coordinate) {
  const int64_t distance = coordinate - window.Reach(axis, 0, tap);
  return distance <= 0 ? 0 : (distance - 1) / window.strides[axis] + 1;
}

// A window at each point of `places` reaches into a plane of size `plane`. For each tap and each
// row of places, calls visit(tap, first place, first position reached, length) for the stretch
// that lands inside the plane. Positions advance by the innermost stride.
template <typename Visit>
void ForEachTapRow(const Window& window, const Point& places, const Point& plane,
                   const Visit& visit) {
  for (int64_t tap = 0; tap < Volume(window.kernel); ++tap) {
    const Point k = PointAt(tap, window.kernel);
    Point begin;
    Point end;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      begin[axis] = FirstToReach(window, axis, k[axis], 0);
      end[axis] = std::min(places[axis], FirstToReach(window, axis, k[axis], plane[axis]));
    }
    if (begin[2] >= end[2]) continue;
    for (int64_t z = begin[0]; z < end[0]; ++z) {
      for (int64_t y = begin[1]; y < end[1]; ++y) {
        const int64_t row = window.Reach(0, z, k[0]) * plane[1] + window.Reach(1, y, k[1]);
        visit(tap, (z * places[1] + y) * places[2] + begin[2],
              row * plane[2] + window.Reach(2, begin[2], k[2]), end[2] - begin[2]);
      }
    }
  }
}

// Makes a panel of the matrix that has a row for each channel and tap, and a column for each
// output position. That matrix never exists whole.
void UnfoldPanel(const Window& window, const float* in, const PanelSpan& span, float* panel);

}  // namespace shapeproof
