// The portable functors that CPU-only kernels build on.
#pragma once

#include "engine/backends/cpu/fast_paths.h"
#include "engine/backends/cpu/operators/cpu_kernel.h"

namespace shapeproof {

// out = alpha * a * b.
template <typename T>
void Multiply(const CpuCall& c, const ProductShape& shape, float alpha, const T* a, const T* b,
              T* out) {
  RunFunctor(c.cpu, MatMulFunctor<T>{shape, alpha, 0, a, b, nullptr, out});
}

// In place.
template <typename T>
void Apply(const CpuCall& c, const UnaryFunction& function, T* values, int64_t count) {
  RunFunctor(c.cpu,
             UnaryFunctor<T>{function.op, values, values, count, function.alpha, function.beta});
}

}  // namespace shapeproof
