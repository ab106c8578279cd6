#include "engine/backends/cpu/fused_kernels.h"

#include <algorithm>

#include "base/status_macros.h"
#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/memory.h"

namespace shapeproof {

KernelOr CreateFusedKernel(const CpuContext& cpu, const KernelRequest& request) {
  const auto create = FindByName<decltype(&CreatePackedMatMul)>(
      request.op, {{fused::kMatMul, CreatePackedMatMul},
                   {fused::kConv, CreateChannelsLastConv},
                   {fused::kMaxPool, CreateChannelsLastPool},
                   {fused::kAveragePool, CreateChannelsLastPool},
                   {fused::kNorm, CreateFusedNorm},
                   {fused::kAttention, CreateFusedAttention},
                   {fused::kElementwise, CreateFusedElementwise},
                   {fused::kStridedCopy, CreateStridedCopy}});
  // A node of some other domain may have the same name, but it has an opset.
  if (!create || request.opset != 0) return nullptr;
  // A GPU hands over the steps that it declines. Those of f16 and bf16 must be widened.
  if (request.op != fused::kStridedCopy && request.output_dtypes[0] != DType::kF32) {
    return NoKernelError(request);
  }
  return (*create)(cpu, request);
}

Activation ActivationOf(const CpuContext& cpu, const KernelRequest& request) {
  const Attributes& attributes = AttributesOf(request);
  Activation activation;
  activation.low = AttributeOr(attributes, "low", activation.low);
  activation.high = AttributeOr(attributes, "high", activation.high);
  if (const auto* curve = FindAttribute<int64_t>(attributes, "curve")) {
    activation.curve = cpu.rows.find_curve(static_cast<fused::Curve>(*curve));
  }
  return activation;
}

absl::StatusOr<std::shared_ptr<float>> PackBias(const CpuContext& cpu, const KernelRequest& request,
                                                int64_t groups, int64_t columns) {
  const int64_t padded = PaddedColumns(cpu, columns);
  SP_ASSIGN_OR_RETURN(std::shared_ptr<float> packed, AllocateFloats({groups, padded}));
  std::fill_n(packed.get(), groups * padded, 0.0F);
  if (const StoredTensor* stored = request.constants[fused::kBias]) {
    SP_ASSIGN_OR_RETURN(const Tensor bias, stored->load());
    cpu.matrices.copy({bias.as<float>(), groups, columns, columns}, packed.get(), padded);
  }
  return packed;
}

}  // namespace shapeproof
