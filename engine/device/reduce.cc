#include "engine/device/reduce.h"

namespace shapeproof {

Grouping Grouping::Along(const Shape& shape, const std::vector<int64_t>& axes) {
  Shape group_dims = shape;
  Shape member_dims(shape.size(), 1);
  for (const int64_t axis : axes) {
    member_dims[axis] = shape[axis];
    group_dims[axis] = 1;
  }
  const std::array<Strides, 1> strides = {DenseStrides(shape)};
  return {Layout<1>::Of(group_dims, strides), Layout<1>::Of(member_dims, strides)};
}

Grouping Grouping::From(const Shape& shape, int64_t axis) {
  return Along({DimProduct(shape, 0, axis), DimProduct(shape, axis, shape.size())}, {1});
}

}  // namespace shapeproof
