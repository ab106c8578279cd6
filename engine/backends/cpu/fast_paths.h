#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/portable/broadcast.h"
#include "engine/backends/portable/cast.h"
#include "engine/backends/portable/indexing.h"
#include "engine/backends/portable/matmul.h"
#include "engine/backends/portable/movement.h"
#include "engine/backends/portable/normalize.h"
#include "engine/backends/portable/padding.h"
#include "engine/backends/portable/reduce.h"
#include "engine/backends/portable/unary.h"
#include "engine/backends/portable/window.h"

namespace shapeproof {

// Each does a body's work a faster way, or does nothing and returns false.
bool RunFast(const CpuContext& cpu, const BinaryBody<float>& body);
bool RunFast(const CpuContext& cpu, const PowBody<float>& body);
bool RunFast(const CpuContext& cpu, const UnaryBody<float>& body);
bool RunFast(const CpuContext& cpu, const CopyBody& body);
bool RunFast(const CpuContext& cpu, const CastBody<double>& body);
bool RunFast(const CpuContext& cpu, const CastBody<int64_t>& body);
bool RunFast(const CpuContext& cpu, const PadBody& body);
bool RunFast(const CpuContext& cpu, const ClipBody<float>& body);
bool RunFast(const CpuContext& cpu, const RmsNormBody<float>& body);
bool RunFast(const CpuContext& cpu, const GatherRowsBody& body);
bool RunFast(const CpuContext& cpu, const ScatterBody<Overwrite>& body);
bool RunFast(const CpuContext& cpu, const ReduceBody<float>& body);
bool RunFast(const CpuContext& cpu, const SoftmaxBody<float>& body);
bool RunFast(const CpuContext& cpu, const LayerNormBody<float>& body);
bool RunFast(const CpuContext& cpu, const MatMulBody<float>& body);
bool RunFast(const CpuContext& cpu, const MaxPoolBody<float>& body);

// Kernels that take the place of portable ones. Each gives null for a request that is not its own.
absl::StatusOr<std::unique_ptr<Kernel>> CreateConstantMatMul(const CpuContext& cpu,
                                                             const KernelRequest& request);
absl::StatusOr<std::unique_ptr<Kernel>> CreateConvolution(const CpuContext& cpu,
                                                          const KernelRequest& request);

// The input if it is a constant of f32 with elements, otherwise null.
inline const StoredTensor* ConstantWeights(const KernelRequest& request, size_t input) {
  const StoredTensor* weights =
      input < request.constants.size() ? request.constants[input] : nullptr;
  const bool usable = weights != nullptr && weights->dtype == DType::kF32 &&
                      DimProduct(weights->shape, 0, weights->shape.size()) > 0;
  return usable ? weights : nullptr;
}

}  // namespace shapeproof
