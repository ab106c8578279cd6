#include "base/status_macros.h"
#include "engine/backends/cpu/fast_paths.h"
#include "engine/backends/cpu/fused_kernels.h"
#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/narrow_panels.h"

namespace shapeproof {
namespace {

// Writes beta * c, for the product to add to.
void WriteAddend(const CpuContext& cpu, const MatMulFunctor<float>& functor) {
  const ProductShape& shape = functor.shape;
  const BinaryRow multiply = cpu.rows.find_binary(fused::Opcode::kMul);
  cpu.pool.ForEach(shape.rows, shape.columns, [&](int64_t row) {
    multiply({functor.c + shape.c.At(row, 0), shape.c.column == 0}, {&functor.beta, true},
             functor.out + row * shape.columns, shape.columns);
  });
}

// `packed_b` stands in for the functor's b, unless it is null.
void Multiply(const CpuContext& cpu, const MatMulFunctor<float>& functor, const float* packed_b) {
  const ProductShape& shape = functor.shape;
  if (functor.c != nullptr) WriteAddend(cpu, functor);
  const GemmSize size = {shape.batches.count, shape.rows, shape.columns, shape.depth};
  const auto operands = [&](int64_t batch) {
    const auto at = shape.batches.Locate(batch);
    float* out = functor.out + batch * shape.rows * shape.columns;
    return GemmOperands{
        .a = {functor.a + at[0], shape.a.row, shape.a.column},
        .b = packed_b != nullptr ? packed_b : functor.b + at[1],
        .out = out,
        .out_stride = shape.columns,
        .epilogue = {functor.alpha, nullptr, functor.c != nullptr ? out : nullptr, shape.columns}};
  };
  if (packed_b != nullptr) return PackedGemm(cpu, size, operands);
  Gemm(cpu, size, operands, [&](const float* b, const PanelSpan& span, float* panel) {
    CopyPanel(cpu, b, shape.b, span, panel);
  });
}

struct PackedWeights {
  int64_t depth, columns;
  std::shared_ptr<float> panels;
  DType dtype;
};

absl::StatusOr<PackedWeights> PackWeights(const CpuContext& cpu, const StoredTensor& weights,
                                          bool turned) {
  SP_ASSIGN_OR_RETURN(const Tensor b, weights.load());
  const int64_t depth = b.shape[turned ? 1 : 0];
  const int64_t columns = b.shape[turned ? 0 : 1];
  const auto strides = turned ? MatrixStrides{1, depth} : MatrixStrides{columns, 1};
  const auto copy = [&](int64_t /*batch*/, const PanelSpan& span, float* panel) {
    CopyPanel(cpu, b.as<float>(), strides, span, panel);
  };
  const GemmSize size = {1, 0, columns, depth};
  SP_ASSIGN_OR_RETURN(auto panels,
                      b.dtype == DType::kF32
                          ? PackRight(cpu, size, copy)
                          : PackNarrowRight(cpu, size, b, {strides.row, strides.column}));
  return PackedWeights{depth, columns, std::move(panels), b.dtype};
}

}  // namespace

bool RunFast(const CpuContext& cpu, const MatMulFunctor<float>& functor) {
  if (functor.shape.depth == 0) return false;
  Multiply(cpu, functor, nullptr);
  return true;
}

KernelOr CreateConstantMatMul(const CpuContext& cpu, const KernelRequest& request) {
  const StoredTensor* weights = request.constants.size() > 1 ? request.constants[1] : nullptr;
  if (weights == nullptr || weights->dtype != DType::kF32 || weights->shape.size() != 2 ||
      ElementCount(weights->shape) == 0) {
    return nullptr;
  }
  const ProductOptions options = ProductOptionsOf(request);
  SP_ASSIGN_OR_RETURN(const PackedWeights packed, PackWeights(cpu, *weights, options.transpose_b));
  return KernelOf(
      [&cpu, options, packed](const KernelCall& call) {
        Multiply(cpu, call.memo.Get([&] { return DescribeMatMul<float>(call, options); }),
                 packed.panels.get());
        return absl::OkStatus();
      },
      /*unread_input=*/1);
}

KernelOr CreatePackedMatMul(const CpuContext& cpu, const KernelRequest& request) {
  const bool turned = AttributesOf(request).Flag("transB");
  SP_ASSIGN_OR_RETURN(const PackedWeights packed,
                      PackWeights(cpu, *request.constants[fused::kWeights], turned));
  SP_ASSIGN_OR_RETURN(const auto bias, PackBias(cpu, request, 1, packed.columns));
  return KernelOf(
      [&cpu, packed, bias, activation = ActivationOf(cpu, request)](const KernelCall& call) {
        const int64_t columns = packed.columns;
        const GemmOperands operands = {
            .a = {Elements<float>(call.inputs[fused::kData]), packed.depth},
            .b = packed.panels.get(),
            .out = Elements<float>(call.outputs[0]),
            .out_stride = columns,
            .epilogue = {1, bias.get(), OptionalElements<float>(call.inputs, fused::kAddend),
                         columns, activation},
            .panel_dtype = packed.dtype};
        const int64_t rows = ElementCount(call.outputs[0].shape) / columns;
        PackedGemm(cpu, {1, rows, columns, packed.depth},
                   [&](int64_t /*batch*/) { return operands; });
        return absl::OkStatus();
      },
      /*unread_input=*/fused::kWeights);
}

}  // namespace shapeproof
