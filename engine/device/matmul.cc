#include "engine/device/matmul.h"

#include <algorithm>

namespace shapeproof {
namespace {

MatrixStrides LastTwo(const Strides& strides) {
  return {strides[strides.size() - 2], strides.back()};
}

// Swaps the last two axes of a view.
void Transpose(Shape& shape, Strides& strides) {
  std::swap(shape[shape.size() - 2], shape.back());
  std::swap(strides[strides.size() - 2], strides.back());
}

}  // namespace

ProductOptions ProductOptionsOf(const KernelRequest& request) {
  if (request.op != "Gemm") return {};
  const Attributes& attributes = AttributesOf(request);
  return {AttributeOr(attributes, "alpha", 1.0F), AttributeOr(attributes, "beta", 1.0F),
          AttributeOr<int64_t>(attributes, "transA", 0) != 0,
          AttributeOr<int64_t>(attributes, "transB", 0) != 0};
}

ProductShape ProductShapeOf(const KernelCall& call, const ProductOptions& options) {
  Shape a = call.inputs[0].shape;
  Shape b = call.inputs[1].shape;
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  // With one b for all of them, a's matrices stack into one tall one.
  if (DimProduct(b, 0, b.size() - 2) == 1) {
    a = {DimProduct(a, 0, a.size() - 1), a.back()};
    b.erase(b.begin(), b.end() - 2);
  }
  const size_t rank = std::max(a.size(), b.size());
  Strides a_strides = BroadcastStrides(a, rank);
  Strides b_strides = BroadcastStrides(b, rank);
  if (options.transpose_a) Transpose(a, a_strides);
  if (options.transpose_b) Transpose(b, b_strides);

  const absl::Span<const int64_t> batch_dims(call.outputs[0].shape.data(), rank - 2);
  const DeviceTensor* c = OptionalOperand(call.inputs, 2);
  return {.batches = Layout<2>::Of(batch_dims, {a_strides, b_strides}),
          .rows = a[a.size() - 2],
          .columns = b.back(),
          .depth = a.back(),
          .a = LastTwo(a_strides),
          .b = LastTwo(b_strides),
          .c = c != nullptr ? LastTwo(BroadcastStrides(c->shape, 2)) : MatrixStrides{}};
}

}  // namespace shapeproof
