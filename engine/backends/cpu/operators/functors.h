#pragma once

// The portable functors that CPU-only kernels build on, run on every thread and by their fast
// paths.

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/portable/matmul.h"
#include "engine/backends/portable/movement.h"
#include "engine/backends/portable/unary_function.h"

namespace shapeproof {

// out = alpha * a * b. For float, double, int32_t and int64_t.
template <typename T>
void Multiply(const CpuCall& c, const ProductShape& shape, float alpha, const T* a, const T* b,
              T* out);

// In place. For float and double.
template <typename T>
void Apply(const CpuCall& c, const UnaryFunction& function, T* values, int64_t count);

void Copy(const CpuCall& c, const CopyFunctor& functor);

}  // namespace shapeproof
