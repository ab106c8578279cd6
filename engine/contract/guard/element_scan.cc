#include "engine/contract/guard/element_scan.h"

#include <algorithm>

namespace shapeproof {
namespace {

using Axis = StridedElements::Axis;

// The same elements in the order of their addresses, without those that a zero stride repeats.
StridedElements InMemoryOrder(StridedElements elements) {
  StridedElements ordered;
  ordered.data = elements.data;
  Axis* const end = elements.axes + elements.rank;
  for (Axis* axis = elements.axes; axis != end; ++axis) {
    if (axis->stride >= 0) continue;
    ordered.data += (axis->size - 1) * axis->stride;
    axis->stride = -axis->stride;
  }
  const auto narrower = [](const Axis& a, const Axis& b) { return a.stride < b.stride; };
  for (Axis* axis = elements.axes; axis != end; ++axis) {
    std::iter_swap(axis, std::max_element(axis, end, narrower));
    if (axis->stride != 0) ordered.Append(*axis);
  }
  return ordered;
}

bool AnyViolation(const ElementScan& scan, const Arc& arc, const char* data, const Axis* axis,
                  const Axis* last) {
  if (axis == last && axis->stride == scan.elements.bytes) {
    return AnyAdjacentViolation(scan, arc, data, axis->size);
  }
  for (int64_t i = 0; i < axis->size; ++i) {
    const char* at = data + i * axis->stride;
    if (axis == last ? scan.Breaks(at, arc) : AnyViolation(scan, arc, at, axis + 1, last)) {
      return true;
    }
  }
  return false;
}

bool SurelyPasses(const ElementScan& scan) {
  const Axis& inner = scan.elements.axes[scan.elements.rank - 1];
  if (scan.elements.rank == 1 && scan.period == 1 && inner.stride > 0) {
    return !AnyViolation(scan, scan.allowed[0], scan.elements.data, &inner, &inner);
  }
  if (inner.size % scan.period != 0) return false;
  for (int k = 0; k < scan.period; ++k) {
    StridedElements column = scan.elements;
    column.data += k * inner.stride;
    column.axes[column.rank - 1] = {inner.size / scan.period, inner.stride * scan.period};
    column = InMemoryOrder(column);
    const Axis* last = column.axes + column.rank - 1;
    if (AnyViolation(scan, scan.allowed[k], column.data, column.axes, last)) return false;
  }
  return true;
}

}  // namespace

int64_t FirstViolationOnHost(const ElementScan& scan) {
  const int64_t count = scan.elements.count;
  return count == 0 || SurelyPasses(scan) ? count : scan.FirstViolation(0, 1);
}

}  // namespace shapeproof
