#pragma once

// Functors that write tables of faults, which an ordinary check then compares with 0. A row is all
// 0, or else the number of a fault and three values for its message (see
// engine/rewrite/ragged/checks.cc).

#include <cstdint>

#include "engine/backends/portable/segment_moves.h"

namespace shapeproof {

struct FaultTable {
  int64_t* cells;
  int64_t rows;

  static FaultTable Of(const KernelCall& call) {
    return {Elements<int64_t>(call.outputs[0]), call.outputs[0].shape[0]};
  }

  SP_HOST_DEVICE void Write(int64_t row, int64_t fault = 0, int64_t a = 0, int64_t b = 0,
                            int64_t c = 0) const {
    int64_t* cell = cells + 4 * row;
    cell[0] = fault;
    cell[1] = a;
    cell[2] = b;
    cell[3] = c;
  }
};

struct OffsetFaultsFunctor {
  FaultTable table;
  const int64_t* offsets;
  const int64_t* total;  // Null if they may end anywhere.

  int64_t count() const { return table.rows; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t offset = offsets[i];
    if (i == 0 && offset != 0) return table.Write(i, 1, offset);
    if (i > 0 && offset < offsets[i - 1]) return table.Write(i, 2, i - 1, offsets[i - 1], offset);
    const bool misses = i + 1 == table.rows && total != nullptr && offset != *total;
    misses ? table.Write(i, 3, offset, *total) : table.Write(i);
  }
};

// A length must equal that in `other`, or not exceed `limit`, or with neither not be 0.
struct LengthFaultsFunctor {
  FaultTable table;
  const int64_t* offsets;
  const int64_t* other;
  const int64_t* limit;

  int64_t count() const { return table.rows; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t length = WrappingSub(offsets[i + 1], offsets[i]);
    const int64_t against = other != nullptr   ? WrappingSub(other[i + 1], other[i])
                            : limit != nullptr ? *limit
                                               : 0;
    const bool wrong = other != nullptr   ? length != against
                       : limit != nullptr ? length > against
                                          : length == 0;
    wrong ? table.Write(i, 1, i, length, against) : table.Write(i);
  }
};

// Each row of the table has the first fault in its share of the indices.
struct IndexFaultsFunctor {
  FaultTable table;
  Layout<2> uses;  // The index's offset, and its component or its packed row.
  SegmentIndices indices;
  int64_t share;

  int64_t count() const { return table.rows; }
  int64_t cost() const { return 4 * share; }
  SP_HOST_DEVICE void operator()(int64_t row) const {
    const bool is_ragged = indices.rows.offsets != nullptr;
    for (int64_t i = row * share; i < (row + 1) * share && i < uses.count; ++i) {
      const auto at = uses.Locate(i);
      const int64_t component = is_ragged ? indices.rows.Owner(at[1]) : at[1];
      const int64_t length = component < indices.data.count ? indices.data.At(component).length : 0;
      const int64_t index = indices.Index(at[0]);
      if (!SegmentIndices::Inside(index, length)) {
        return table.Write(row, 1, index, component, length);
      }
    }
    table.Write(row);
  }
};

inline OffsetFaultsFunctor DescribeOffsetFaults(const KernelCall& call) {
  return {FaultTable::Of(call), Elements<int64_t>(call.inputs[0]),
          OptionalElements<int64_t>(call.inputs, 1)};
}

inline LengthFaultsFunctor DescribeLengthFaults(const KernelCall& call) {
  return {FaultTable::Of(call), Elements<int64_t>(call.inputs[0]),
          OptionalElements<int64_t>(call.inputs, 1), OptionalElements<int64_t>(call.inputs, 2)};
}

inline IndexFaultsFunctor DescribeIndexFaults(const KernelCall& call) {
  const SegmentAxes axes(call);
  const SegmentIndices indices = IndicesOf(call);
  const Shape& shape = call.inputs[2].shape;
  const int64_t place = indices.rows.offsets != nullptr ? axes.ragged : axes.component;
  const auto uses =
      ScalarParam(call, "shared") != 0
          ? Layout<2>::Of({indices.data.count, ElementCount(shape)}, {Strides{0, 1}, Strides{1, 0}})
          : Layout<2>::Of(shape, {DenseStrides(shape), CoordinateStrides(shape.size(), place)});
  const FaultTable table = FaultTable::Of(call);
  return {table, uses, indices, CeilDiv(uses.count, table.rows)};
}

}  // namespace shapeproof
