#include "engine/backends/portable/reduce.h"

namespace shapeproof {

Grouping Grouping::Along(absl::Span<const int64_t> shape, absl::Span<const int64_t> axes) {
  Dims group_dims = DimsOf(shape);
  Dims member_dims(shape.size(), 1);
  for (const int64_t axis : axes) {
    member_dims[axis] = shape[axis];
    group_dims[axis] = 1;
  }
  const std::array<Strides, 1> strides = {DenseStrides(shape)};
  return {Layout<1>::Of(group_dims, strides), Layout<1>::Of(member_dims, strides)};
}

Grouping Grouping::From(absl::Span<const int64_t> shape, int64_t axis) {
  return Along({DimProduct(shape, 0, axis), DimProduct(shape, axis, shape.size())}, {1});
}

Grouping ReducedGroups(const KernelCall& call) {
  const Shape& shape = call.inputs[0].shape;
  return call.params.contains("axes") ? Grouping::Along(shape, ListParam(call, "axes"))
                                      : Grouping::From(shape, 2);
}

}  // namespace shapeproof
