#include "engine/backends/portable/layout.h"

#include "engine/backends/portable/scalar.h"

namespace shapeproof {

// The products wrap because the other dims of an empty tensor may be of any size.

Strides DenseStrides(absl::Span<const int64_t> shape) {
  Strides strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = WrappingMul(strides[axis - 1], shape[axis - 1]);
  }
  return strides;
}

Strides BroadcastStrides(absl::Span<const int64_t> shape, size_t rank) {
  Strides strides(rank, 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= shape.size() && back <= rank; ++back) {
    const int64_t dim = shape[shape.size() - back];
    if (dim != 1) strides[rank - back] = stride;
    stride = WrappingMul(stride, dim);
  }
  return strides;
}

int64_t DimProduct(absl::Span<const int64_t> shape, size_t begin, size_t end) {
  int64_t product = 1;
  for (size_t axis = begin; axis < end; ++axis) product = WrappingMul(product, shape[axis]);
  return product;
}

}  // namespace shapeproof
