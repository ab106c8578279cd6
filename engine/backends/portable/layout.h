#pragma once

#include <array>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "base/host_device.h"
#include "ops/types/tensor.h"

namespace shapeproof {

// One number for each axis. The usual ranks need no allocation.
using Dims = absl::InlinedVector<int64_t, 8>;
// In elements.
using Strides = Dims;

inline Dims DimsOf(absl::Span<const int64_t> shape) { return {shape.begin(), shape.end()}; }

Strides DenseStrides(absl::Span<const int64_t> shape);
// The strides that read a dense tensor as if it were broadcast to `rank` axes.
Strides BroadcastStrides(absl::Span<const int64_t> shape, size_t rank);
// The product of the dims from axis `begin` up to axis `end`.
int64_t DimProduct(absl::Span<const int64_t> shape, size_t begin, size_t end);

SP_HOST_DEVICE constexpr int64_t CeilDiv(int64_t count, int64_t step) {
  return (count + step - 1) / step;
}

// Maps a position in a row-major walk over some shape to an offset in each of N operands.
template <int N>
struct Layout {
  using Offsets = std::array<int64_t, N>;

  // Drops axes of one element and merges neighbours that every operand walks as one, so most
  // layouts end with one or two axes, and none with zero. `shape` has at most kMaxRank axes.
  static Layout Of(absl::Span<const int64_t> shape, const std::array<Strides, N>& operands) {
    Layout layout;
    layout.count = DimProduct(shape, 0, shape.size());
    for (size_t axis = 0; axis < shape.size() && layout.count > 0; ++axis) {
      if (shape[axis] == 1) continue;
      Offsets steps;
      for (int n = 0; n < N; ++n) steps[n] = operands[n][axis];
      layout.Append(shape[axis], steps);
    }
    if (layout.rank == 0) layout.dims[layout.rank++] = 1;
    return layout;
  }

  SP_HOST_DEVICE Offsets Locate(int64_t position) const {
    Offsets offsets{};
    for (int axis = rank - 1; axis > 0; --axis) {
      const int64_t coordinate = position % dims[axis];
      position /= dims[axis];
      for (int n = 0; n < N; ++n) offsets[n] += coordinate * strides[axis][n];
    }
    for (int n = 0; n < N; ++n) offsets[n] += position * strides[0][n];
    return offsets;
  }

  int64_t inner_dim() const { return dims[rank - 1]; }
  const Offsets& inner_strides() const { return strides[rank - 1]; }

  int64_t count = 0;
  int rank = 0;
  std::array<int64_t, kMaxRank> dims{};
  std::array<Offsets, kMaxRank> strides{};

 private:
  void Append(int64_t dim, const Offsets& steps) {
    bool merges = rank > 0;
    for (int n = 0; n < N && merges; ++n) merges = strides[rank - 1][n] == steps[n] * dim;
    if (!merges) dims[rank++] = 1;
    dims[rank - 1] *= dim;
    strides[rank - 1] = steps;
  }
};

// The layout of operands that are each broadcast to `shape`.
template <typename... Shapes>
Layout<sizeof...(Shapes)> BroadcastLayout(absl::Span<const int64_t> shape,
                                          const Shapes&... operands) {
  return Layout<sizeof...(Shapes)>::Of(shape, {BroadcastStrides(operands, shape.size())...});
}

}  // namespace shapeproof
