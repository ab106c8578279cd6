#include "base/status_macros.h"
#include "engine/cpu/fast_paths.h"
#include "engine/cpu/gemm.h"

namespace shapeproof {
namespace {

// Writes beta * c, for the product to add to.
void WriteAddend(const CpuContext& cpu, const MatMulBody<float>& body) {
  const ProductShape& shape = body.shape;
  const BinaryRow multiply = cpu.rows.find_binary(BinaryOp::kMul);
  cpu.pool.ForRanges(shape.rows, shape.columns, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      multiply({body.c + shape.c.At(row, 0), shape.c.column == 0}, {&body.beta, true},
               body.out + row * shape.columns, shape.columns);
    }
  });
}

// `packed_b` stands in for the body's b, unless it is null.
void Multiply(const CpuContext& cpu, const MatMulBody<float>& body, const float* packed_b) {
  const ProductShape& shape = body.shape;
  if (body.c != nullptr) WriteAddend(cpu, body);
  const GemmSize size = {shape.batches.count, shape.rows, shape.columns, shape.depth};
  const auto operands = [&](int64_t batch) {
    const auto at = shape.batches.Locate(batch);
    return GemmOperands{.a = LeftInPlace(body.a + at[0], shape.a),
                        .b = packed_b != nullptr ? packed_b : body.b + at[1],
                        .out = body.out + batch * shape.rows * shape.columns,
                        .alpha = body.alpha,
                        .accumulate = body.c != nullptr};
  };
  if (packed_b != nullptr) return PackedGemm(cpu, size, operands);
  Gemm(cpu, size, operands, [&](const float* b, const PanelSpan& span, float* panel) {
    CopyPanel(b, shape.b, span, panel);
  });
}

}  // namespace

bool RunFast(const CpuContext& cpu, const MatMulBody<float>& body) {
  if (body.shape.depth == 0) return false;
  Multiply(cpu, body, nullptr);
  return true;
}

absl::StatusOr<std::unique_ptr<Kernel>> CreatePackedMatMul(const CpuContext& cpu,
                                                           const KernelRequest& request) {
  const StoredTensor* weights = IsProduct(request) ? ConstantWeights(request, 1) : nullptr;
  if (weights == nullptr || weights->shape.size() != 2) return nullptr;
  const ProductOptions options = ProductOptionsOf(request);
  SP_ASSIGN_OR_RETURN(const Tensor b, weights->load());
  const int64_t depth = b.shape[options.transpose_b ? 1 : 0];
  const int64_t columns = b.shape[options.transpose_b ? 0 : 1];
  const auto strides = options.transpose_b ? MatrixStrides{1, depth} : MatrixStrides{columns, 1};
  SP_ASSIGN_OR_RETURN(const auto packed, PackRight(cpu, b.as<float>(), strides, depth, columns));
  return KernelOf(
      [&cpu, options, packed](const KernelCall& call) {
        Multiply(cpu, DescribeMatMul<float>(call, options), packed.get());
        return absl::OkStatus();
      },
      /*unread_input=*/1);
}

}  // namespace shapeproof
