#pragma once

// Functors that move elements to, from and within the components of a packed tensor.

#include <array>
#include <cstdint>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/segments.h"

namespace shapeproof {

// Packs a padded tensor. With a row stride of 0, it repeats each component's one row.
struct UnpadFunctor {
  Layout<2> layout;  // The source's offset off the two axes, and the packed row.
  Segments rows;
  const int64_t* owners;
  int64_t component_stride, row_stride, last_row;
  const void* source;
  void* out;
  int bytes;

  int64_t count() const { return layout.count; }
  SP_HOST_DEVICE void At(int64_t i, const Layout<2>::Offsets& at) const {
    const int64_t component = owners[at[1]];
    int64_t row = row_stride == 0 ? 0 : at[1] - rows.At(component).begin;
    if (row < 0 || row > last_row) row = 0;
    CopyElement(bytes, source, at[0] + component * component_stride + row * row_stride, out, i);
  }
  SP_HOST_DEVICE void operator()(int64_t i) const { At(i, layout.Locate(i)); }
};

struct PadSegmentsFunctor {
  Layout<3> layout;  // The source's offset off the two axes, the component, and the row in it.
  Segments segments;
  int64_t row_stride;
  const void* source;
  const void* value;  // Null for 0.
  void* out;
  int bytes;
  std::array<uint64_t, 2> zero = {};

  int64_t count() const { return layout.count; }
  SP_HOST_DEVICE void At(int64_t i, const Layout<3>::Offsets& at) const {
    const Segments::Span span = segments.At(at[1]);
    if (at[2] >= span.length) return CopyElement(bytes, value ? value : zero.data(), 0, out, i);
    CopyElement(bytes, source, at[0] + (span.begin + at[2]) * row_stride, out, i);
  }
  SP_HOST_DEVICE void operator()(int64_t i) const { At(i, layout.Locate(i)); }
};

// Indices, each with the component that it is for.
struct SegmentIndices {
  Segments data;
  Segments rows;  // Of ragged indices. For dense ones `offsets` is null.
  const void* indices;
  bool is_64_bit;

  SP_HOST_DEVICE int64_t Index(int64_t i) const {
    return is_64_bit ? static_cast<const int64_t*>(indices)[i]
                     : static_cast<const int32_t*>(indices)[i];
  }
  SP_HOST_DEVICE static bool Inside(int64_t index, int64_t length) {
    return index >= -length && index < length;
  }
};

struct GatherSegmentsFunctor {
  // The data's offset off the two axes, the index's, and its component or its packed row.
  Layout<3> layout;
  SegmentIndices indices;
  const int64_t* owners;  // Null for dense indices.
  int64_t row_stride;
  const void* source;
  void* out;
  int bytes;

  int64_t count() const { return layout.count; }
  SP_HOST_DEVICE void At(int64_t i, const Layout<3>::Offsets& at) const {
    const Segments::Span span = indices.data.At(owners != nullptr ? owners[at[2]] : at[2]);
    const int64_t index = indices.Index(at[1]);
    if (!SegmentIndices::Inside(index, span.length)) return;
    const int64_t row = span.begin + (index < 0 ? index + span.length : index);
    CopyElement(bytes, source, at[0] + row * row_stride, out, i);
  }
  SP_HOST_DEVICE void operator()(int64_t i) const { At(i, layout.Locate(i)); }
};

// These leave `owners` null.
UnpadFunctor DescribeUnpad(const KernelCall& call);
GatherSegmentsFunctor DescribeGatherSegments(const KernelCall& call);
PadSegmentsFunctor DescribePadSegments(const KernelCall& call);
SegmentIndices IndicesOf(const KernelCall& call);

}  // namespace shapeproof
