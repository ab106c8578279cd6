#include "engine/backends/portable/segment_totals.h"

namespace shapeproof {

SegmentGroups SegmentGroups::Of(const KernelCall& call) {
  const Shape& shape = call.inputs[0].shape;
  const SegmentAxes axes(call);
  const Segments segments = Segments::Of(call.inputs[1], shape[axes.ragged]);
  const Strides strides = DenseStrides(shape);
  Dims groups = DimsOf(shape), dense(shape.size(), 1);
  for (const int64_t axis : ListParam(call, "axes")) std::swap(groups[axis], dense[axis]);
  groups[axes.component] = segments.count;
  dense[axes.ragged] = 1;
  return {Layout<2>::Of(groups,
                        {axes.Without(strides), CoordinateStrides(shape.size(), axes.component)}),
          Layout<1>::Of(dense, {strides}), segments, strides[axes.ragged]};
}

SegmentProduct SegmentProduct::Of(const KernelCall& call) {
  const Shape &a = call.inputs[0].shape, &b = call.inputs[2].shape, &out = call.outputs[0].shape;
  const size_t rank = out.size(), rows = rank - 2;
  Strides a_strides = BroadcastStrides(a, rank), b_strides = BroadcastStrides(b, rank);
  // The param counts from the end.
  const int64_t component_stride =
      std::exchange(b_strides.end()[ScalarParam(call, "component_axis")], 0);
  a_strides.back() = b_strides[rows] = 0;
  return {Layout<3>::Of(out, {a_strides, b_strides, CoordinateStrides(rank, rows)}),
          Segments::Of(call.inputs[1], out[rows]), component_stride, a.back(), b.back()};
}

}  // namespace shapeproof
