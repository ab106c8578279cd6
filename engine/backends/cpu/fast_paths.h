#pragma once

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

// Does every item, on every thread, and by a fast path if there is one.
template <typename Functor>
void RunFunctor(const CpuContext& cpu, const Functor& functor) {
  if (functor.count() == 0) return;
  if constexpr (requires { RunFast(cpu, functor); }) {
    if (RunFast(cpu, functor)) return;
  }
  // An item of a portable functor takes several times as long as a streamed element.
  int64_t cost = 4;
  if constexpr (requires { functor.cost(); }) cost = WrappingMul(cost, functor.cost());
  if constexpr (requires { &Functor::At; }) {
    ForEachRun(cpu, functor.layout, cost, [&](int64_t first, auto at, int64_t length) {
      const auto steps = functor.layout.inner_strides();
      for (int64_t i = first; i < first + length; ++i) {
        functor.At(i, at);
        for (size_t n = 0; n < at.size(); ++n) at[n] += steps[n];
      }
    });
  } else {
    cpu.pool.ForRanges(functor.count(), cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) functor(i);
    });
  }
}

// Kernels that take the place of portable ones. Each gives null unless it is for f32.
KernelOr CreateConstantMatMul(const CpuContext& cpu, const KernelRequest& request);
KernelOr CreateConvolution(const CpuContext& cpu, const KernelRequest& request, bool transposed);

}  // namespace shapeproof
