#include "engine/backends/cpu/fused_kernels.h"

#include <algorithm>

#include "base/status_macros.h"
#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/memory.h"

namespace shapeproof {

Activation ActivationOf(const CpuContext& cpu, const KernelRequest& request) {
  return ActivationOf(cpu, AttributesOf(request));
}

Activation ActivationOf(const CpuContext& cpu, const NodeAttributes& attributes) {
  Activation activation;
  activation.low = attributes.Or("low", activation.low);
  activation.high = attributes.Or("high", activation.high);
  if (const auto* curve = attributes.Find<int64_t>("curve")) {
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
