#include "engine/backends/portable/indexing.h"

namespace shapeproof {
namespace {

// The call's indices, for the data's axes from `begin` up to `end`.
IndexTuples TuplesOf(const KernelCall& call, size_t begin, size_t end) {
  const Shape& shape = call.inputs[0].shape;
  const DeviceTensor& indices = call.inputs[1];
  const Strides strides = DenseStrides(shape);
  IndexTuples tuples{
      indices.data, indices.dtype == DType::kI64, static_cast<int>(end - begin), {}, {}};
  for (size_t axis = begin; axis < end; ++axis) {
    tuples.dims[axis - begin] = shape[axis];
    tuples.strides[axis - begin] = strides[axis];
  }
  return tuples;
}

GatherRowsFunctor GatherRows(const KernelCall& call, const Layout<2>& rows,
                             const IndexTuples& indices, int64_t row_size) {
  const DeviceTensor& data = call.inputs[0];
  return {rows, indices, row_size, data.data, call.outputs[0].data, ElementBytes(data.dtype)};
}

}  // namespace

GatherRowsFunctor DescribeGather(const KernelCall& call) {
  const Shape& shape = call.inputs[0].shape;
  const size_t axis = ScalarParam(call, "axis");
  const auto rows =
      Layout<2>::Of({DimProduct(shape, 0, axis), ElementCount(call.inputs[1].shape)},
                    {Strides{DimProduct(shape, axis, shape.size()), 0}, Strides{0, 1}});
  return GatherRows(call, rows, TuplesOf(call, axis, axis + 1),
                    DimProduct(shape, axis + 1, shape.size()));
}

GatherRowsFunctor DescribeGatherElements(const KernelCall& call) {
  const Shape& extents = call.inputs[1].shape;
  const size_t axis = ScalarParam(call, "axis");
  Strides strides = DenseStrides(call.inputs[0].shape);
  strides[axis] = 0;
  return GatherRows(call, Layout<2>::Of(extents, {strides, DenseStrides(extents)}),
                    TuplesOf(call, axis, axis + 1), 1);
}

GatherRowsFunctor DescribeGatherNd(const KernelCall& call) {
  const Shape& shape = call.inputs[0].shape;
  const Shape& extents = call.inputs[1].shape;
  // ScatterND has none.
  const size_t batch_dims =
      call.params.contains("batch_dims") ? ScalarParam(call, "batch_dims") : 0;
  const size_t end = batch_dims + extents.back();
  const Dims tuples(extents.begin(), extents.end() - 1);
  Strides strides = DenseStrides(shape);
  strides.resize(batch_dims);
  strides.resize(tuples.size(), 0);
  return GatherRows(call, Layout<2>::Of(tuples, {strides, DenseStrides(tuples)}),
                    TuplesOf(call, batch_dims, end), DimProduct(shape, end, shape.size()));
}

std::optional<BinaryOp> FindScatterReduction(std::string_view name) {
  return FindByName<BinaryOp>(name, {{"add", BinaryOp::kAdd},
                                     {"mul", BinaryOp::kMul},
                                     {"max", BinaryOp::kMax},
                                     {"min", BinaryOp::kMin}});
}

ScatterPlan PlanScatterElements(const KernelCall& call) {
  const size_t axis = ScalarParam(call, "axis");
  Dims extents = DimsOf(call.inputs[1].shape);
  const Strides strides = DenseStrides(extents);
  const int64_t steps = std::exchange(extents[axis], 1);
  return {.lines = Layout<3>::Of(extents, {DenseStrides(call.inputs[0].shape), strides, strides}),
          .indices = TuplesOf(call, axis, axis + 1),
          .steps = steps,
          .tuple_stride = strides[axis],
          .update_stride = strides[axis],
          .updates = call.inputs[2].data,
          .out = call.outputs[0].data};
}

ScatterPlan PlanScatterNd(const KernelCall& call) {
  const Shape& shape = call.inputs[0].shape;
  const Shape& extents = call.inputs[1].shape;
  const int64_t row_size = DimProduct(shape, extents.back(), shape.size());
  return {.lines = Layout<3>::Of({row_size}, {Strides{1}, Strides{0}, Strides{1}}),
          .indices = TuplesOf(call, 0, extents.back()),
          .steps = DimProduct(extents, 0, extents.size() - 1),
          .tuple_stride = 1,
          .update_stride = row_size,
          .updates = call.inputs[2].data,
          .out = call.outputs[0].data};
}

}  // namespace shapeproof
