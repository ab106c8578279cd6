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

// Each does a functor's work a faster way, or does nothing and returns false.
bool RunFast(const CpuContext& cpu, const BinaryFunctor<float>& functor);
bool RunFast(const CpuContext& cpu, const PowFunctor<float>& functor);
bool RunFast(const CpuContext& cpu, const UnaryFunctor<float>& functor);
bool RunFast(const CpuContext& cpu, const CopyFunctor& functor);
bool RunFast(const CpuContext& cpu, const CastFunctor<double>& functor);
bool RunFast(const CpuContext& cpu, const CastFunctor<int64_t>& functor);
bool RunFast(const CpuContext& cpu, const PadFunctor& functor);
bool RunFast(const CpuContext& cpu, const ClipFunctor<float>& functor);
bool RunFast(const CpuContext& cpu, const RmsNormFunctor<float>& functor);
bool RunFast(const CpuContext& cpu, const GatherRowsFunctor& functor);
bool RunFast(const CpuContext& cpu, const ScatterFunctor<Overwrite>& functor);
bool RunFast(const CpuContext& cpu, const ReduceFunctor<float>& functor);
bool RunFast(const CpuContext& cpu, const SoftmaxFunctor<float>& functor);
bool RunFast(const CpuContext& cpu, const LayerNormFunctor<float>& functor);
bool RunFast(const CpuContext& cpu, const MatMulFunctor<float>& functor);
bool RunFast(const CpuContext& cpu, const MaxPoolFunctor<float>& functor);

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
