#include "engine/backends/portable/matmul.h"

#include <algorithm>

namespace shapeproof {
namespace {

MatrixStrides LastTwo(const Strides& strides) {
  return {strides[strides.size() - 2], strides.back()};
}

// An operand as matrices: two axes or more, of which the last two are rows and columns.
struct Matrices {
  Dims dims;
  Strides strides;

  Matrices(const Shape& shape, bool is_left, bool rows_first, bool transposed)
      : dims(DimsOf(shape)) {
    if (shape.size() == 1) dims.insert(is_left ? dims.begin() : dims.end(), 1);
    strides = BroadcastStrides(dims, dims.size());
    for (Dims* list : {&dims, &strides}) {
      if (rows_first) std::rotate(list->begin(), list->begin() + 1, list->end() - 1);
      if (transposed && shape.size() > 1) std::swap(list->end()[-2], list->back());
    }
  }
};

}  // namespace

ProductOptions ProductOptionsOf(const KernelRequest& request) {
  const NodeAttributes attributes = AttributesOf(request);
  // MatMul has none of these.
  return {attributes.Or("alpha", 1.0F),   attributes.Or("beta", 1.0F),
          attributes.Flag("transA"),      attributes.Flag("transB"),
          attributes.Flag("transBatchA"), attributes.Flag("transBatchB")};
}

ProductShape ProductShapeOf(const Shape& a_shape, const Shape& b_shape, const Shape& out,
                            const ProductOptions& options) {
  Matrices a(a_shape, true, options.rows_first_a, options.transpose_a);
  Matrices b(b_shape, false, options.rows_first_b, options.transpose_b);
  size_t rank = std::max(a.dims.size(), b.dims.size());
  int64_t rows = a.dims.end()[-2];
  // With one b for all of them, a's matrices stack into one tall one.
  if (DimProduct(b.dims, 0, b.dims.size() - 2) == 1 && !options.transpose_a &&
      !options.rows_first_a) {
    rank = 2;
    rows = DimProduct(a.dims, 0, a.dims.size() - 1);
    a.strides = BroadcastStrides({rows, a.dims.back()}, 2);
  }
  for (Strides* strides : {&a.strides, &b.strides}) {
    if (strides->size() < rank) strides->insert(strides->begin(), rank - strides->size(), 0);
  }
  return {
      .batches = Layout<2>::Of(absl::MakeConstSpan(out).first(rank - 2), {a.strides, b.strides}),
      .rows = rows,
      .columns = b.dims.back(),
      .depth = a.dims.back(),
      .a = LastTwo(a.strides),
      .b = LastTwo(b.strides),
      .c = {}};
}

ProductShape ProductShapeOf(const KernelCall& call, const ProductOptions& options) {
  ProductShape shape =
      ProductShapeOf(call.inputs[0].shape, call.inputs[1].shape, call.outputs[0].shape, options);
  if (const DeviceTensor* c = OptionalOperand(call.inputs, 2)) {
    shape.c = LastTwo(BroadcastStrides(c->shape, 2));
  }
  return shape;
}

}  // namespace shapeproof
