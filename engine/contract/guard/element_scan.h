#pragma once

// A search of a strided tensor for an element outside its range. The host and the GPU share it, so
// it is plain data of a fixed size.

#include <cstdint>

#include "base/host_device.h"
#include "ops/types/dtype.h"
#include "ops/types/tensor.h"

namespace shapeproof {

inline bool IsScannableInteger(DType dtype) { return IsIntegral(dtype) && BitWidth(dtype) >= 8; }
inline bool IsScannableFloat(DType dtype) { return dtype == DType::kF32 || dtype == DType::kF64; }

struct StridedElements {
  struct Axis {
    int64_t size;
    int64_t stride;  // In bytes.
  };

  // One element. Clearing the unused axes would take longer than scanning a sentence's tokens.
  StridedElements() { axes[0] = {1, 0}; }

  // The element at a row-major position.
  SP_HOST_DEVICE const char* At(int64_t position) const {
    int64_t offset = 0;
    for (int axis = rank - 1; axis > 0; position /= axes[axis--].size) {
      offset += position % axes[axis].size * axes[axis].stride;
    }
    return data + (offset + position * axes[0].stride);
  }

  // Adds an innermost axis, or grows the last one if the two run on as one.
  void Append(const Axis& axis) {
    Axis& last = axes[rank - 1];
    if (axis.size == 1) return;
    count *= axis.size;
    if (last.size == 1 || last.stride == axis.size * axis.stride) {
      last = {last.size * axis.size, axis.stride};
    } else {
      axes[rank++] = axis;
    }
  }

  const char* data = nullptr;
  int bytes = 1;  // Of one element.
  int64_t count = 1;
  int rank = 1;
  Axis axes[kMaxRank];
};

// The integers from `start` to `start + span`, counted on round the end of their width. In this
// form, signed or unsigned and inside or outside a range are all one comparison.
struct Arc {
  uint64_t start;
  uint64_t span;
  bool empty;
};

struct ElementScan {
  SP_HOST_DEVICE bool Breaks(const char* element, const Arc& arc) const {
    switch (elements.bytes) {
      case 1:
        return Outside<uint8_t>(element, arc);
      case 2:
        return Outside<uint16_t>(element, arc);
      case 4:
        return is_float ? Outside<float>(element) : Outside<uint32_t>(element, arc);
      default:
        return is_float ? Outside<double>(element) : Outside<uint64_t>(element, arc);
    }
  }

  // The first position among `first`, `first + step` and so on whose element is not allowed, or
  // the count of elements. It is the whole work of one GPU thread.
  SP_HOST_DEVICE int64_t FirstViolation(int64_t first, int64_t step) const {
    for (int64_t i = first; i < elements.count; i += step) {
      if (Breaks(elements.At(i), allowed[period == 1 ? 0 : i % period])) return i;
    }
    return elements.count;
  }

  template <typename T>
  SP_HOST_DEVICE static bool Outside(const char* element, const Arc& arc) {
    return arc.empty || static_cast<T>(*reinterpret_cast<const T*>(element) - arc.start) > arc.span;
  }
  // In the input's own precision, where 0.1 is the float nearest to it. NaN is outside.
  template <typename T>
  SP_HOST_DEVICE bool Outside(const char* element) const {
    const T value = *reinterpret_cast<const T*>(element);
    return !(value >= static_cast<T>(low) && value <= static_cast<T>(high));
  }

  StridedElements elements;
  bool is_float = false;
  double low = 0;  // For floats.
  double high = 0;
  // For integers: position p is checked against allowed[p % period].
  int period = 1;
  Arc allowed[kMaxRank];
};

// As FirstViolation(0, 1), but at the speed of memory when there is none.
int64_t FirstViolationOnHost(const ElementScan& scan);

// Whether any of `count` adjacent elements breaks `arc`, or the scan's range of floats.
bool AnyAdjacentViolation(const ElementScan& scan, const Arc& arc, const char* data, int64_t count);

}  // namespace shapeproof
