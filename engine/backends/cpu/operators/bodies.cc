#include "engine/backends/cpu/operators/bodies.h"

#include "engine/backends/cpu/fast_paths.h"

namespace shapeproof {
namespace {

template <typename Body>
void Run(const PlainCall& c, const Body& body, int64_t cost) {
  if (body.count() == 0) return;
  if constexpr (requires { RunFast(c.cpu, body); }) {
    if (RunFast(c.cpu, body)) return;
  }
  c.ForRanges(body.count(), cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i);
  });
}

}  // namespace

template <typename T>
void Multiply(const PlainCall& c, const ProductShape& shape, float alpha, const T* a, const T* b,
              T* out) {
  Run(c, MatMulBody<T>{shape, alpha, 0, a, b, nullptr, out}, 4 * shape.depth);
}

template void Multiply(const PlainCall&, const ProductShape&, float, const float*, const float*,
                       float*);
template void Multiply(const PlainCall&, const ProductShape&, float, const double*, const double*,
                       double*);
template void Multiply(const PlainCall&, const ProductShape&, float, const int32_t*, const int32_t*,
                       int32_t*);
template void Multiply(const PlainCall&, const ProductShape&, float, const int64_t*, const int64_t*,
                       int64_t*);

template <typename T>
void Apply(const PlainCall& c, const UnaryFunction& function, T* values, int64_t count) {
  Run(c, UnaryBody<T>{function.op, values, values, count, function.alpha, function.beta}, 16);
}

template void Apply(const PlainCall&, const UnaryFunction&, float*, int64_t);
template void Apply(const PlainCall&, const UnaryFunction&, double*, int64_t);

void Copy(const PlainCall& c, const CopyBody& body) { Run(c, body, 4); }

}  // namespace shapeproof
