#include "engine/backends/portable/segment_moves.h"

namespace shapeproof {

UnpadFunctor DescribeUnpad(const KernelCall& call) {
  const DeviceTensor &source = call.inputs[0], &out = call.outputs[0];
  const SegmentAxes axes(call);
  const size_t rank = out.shape.size();
  const Strides strides = BroadcastStrides(source.shape, rank);
  const Dims dims = ElementCount(source.shape) > 0 ? DimsOf(out.shape) : Dims(rank, 0);
  return {Layout<2>::Of(dims, {axes.Without(strides), CoordinateStrides(rank, axes.ragged)}),
          Segments::Of(call.inputs[1], out.shape[axes.ragged]),
          nullptr,
          strides[axes.component],
          strides[axes.ragged],
          source.shape[axes.ragged] - 1,
          source.data,
          out.data,
          ElementBytes(out.dtype)};
}

PadSegmentsFunctor DescribePadSegments(const KernelCall& call) {
  const DeviceTensor &source = call.inputs[0], &out = call.outputs[0];
  const SegmentAxes axes(call);
  const size_t rank = out.shape.size();
  const Strides strides = DenseStrides(source.shape);
  return {Layout<3>::Of(out.shape, {axes.Without(strides), CoordinateStrides(rank, axes.component),
                                    CoordinateStrides(rank, axes.ragged)}),
          Segments::Of(call.inputs[1], source.shape[axes.ragged]),
          strides[axes.ragged],
          source.data,
          OptionalElements<void>(call.inputs, 3),
          out.data,
          ElementBytes(out.dtype)};
}

SegmentIndices IndicesOf(const KernelCall& call) {
  const DeviceTensor& indices = call.inputs[2];
  const DeviceTensor* own = OptionalOperand(call.inputs, 3);
  const SegmentAxes axes(call);
  return {Segments::Of(call.inputs[1], call.inputs[0].shape[axes.ragged]),
          own != nullptr ? Segments::Of(*own, indices.shape[axes.ragged]) : Segments{},
          indices.data, indices.dtype == DType::kI64};
}

GatherSegmentsFunctor DescribeGatherSegments(const KernelCall& call) {
  const DeviceTensor &source = call.inputs[0], &out = call.outputs[0];
  const SegmentAxes axes(call);
  const SegmentIndices indices = IndicesOf(call);
  const size_t rank = source.shape.size();
  const Strides strides = DenseStrides(source.shape);
  Dims dims = DimsOf(out.shape);
  Strides index_strides = DenseStrides(dims);
  if (ScalarParam(call, "shared") != 0) {
    dims = DimsOf(source.shape);
    dims[axes.component] = indices.data.count;
    dims[axes.ragged] = ElementCount(call.inputs[2].shape);
    index_strides = CoordinateStrides(rank, axes.ragged);
  }
  const int64_t place = indices.rows.offsets != nullptr ? axes.ragged : axes.component;
  return {
      Layout<3>::Of(dims, {axes.Without(strides), index_strides, CoordinateStrides(rank, place)}),
      indices,
      nullptr,
      strides[axes.ragged],
      source.data,
      out.data,
      ElementBytes(out.dtype)};
}

}  // namespace shapeproof
