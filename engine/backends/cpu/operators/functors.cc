#include "engine/backends/cpu/operators/functors.h"

#include "engine/backends/cpu/fast_paths.h"

namespace shapeproof {
namespace {

template <typename Functor>
void Run(const CpuCall& c, const Functor& functor, int64_t cost) {
  if (functor.count() == 0) return;
  if constexpr (requires { RunFast(c.cpu, functor); }) {
    if (RunFast(c.cpu, functor)) return;
  }
  c.ForRanges(functor.count(), cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) functor(i);
  });
}

}  // namespace

template <typename T>
void Multiply(const CpuCall& c, const ProductShape& shape, float alpha, const T* a, const T* b,
              T* out) {
  Run(c, MatMulFunctor<T>{shape, alpha, 0, a, b, nullptr, out}, 4 * shape.depth);
}

template void Multiply(const CpuCall&, const ProductShape&, float, const float*, const float*,
                       float*);
template void Multiply(const CpuCall&, const ProductShape&, float, const double*, const double*,
                       double*);
template void Multiply(const CpuCall&, const ProductShape&, float, const int32_t*, const int32_t*,
                       int32_t*);
template void Multiply(const CpuCall&, const ProductShape&, float, const int64_t*, const int64_t*,
                       int64_t*);

template <typename T>
void Apply(const CpuCall& c, const UnaryFunction& function, T* values, int64_t count) {
  Run(c, UnaryFunctor<T>{function.op, values, values, count, function.alpha, function.beta}, 16);
}

template void Apply(const CpuCall&, const UnaryFunction&, float*, int64_t);
template void Apply(const CpuCall&, const UnaryFunction&, double*, int64_t);

void Copy(const CpuCall& c, const CopyFunctor& functor) { Run(c, functor, 4); }

}  // namespace shapeproof
