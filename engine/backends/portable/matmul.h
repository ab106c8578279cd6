#pragma once

// MatMul, Gemm and FusedMatMul, as one batched product: out = alpha * a * b + beta * c.

#include <cstdint>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/layout.h"
#include "engine/backends/portable/long_sums.h"

namespace shapeproof {

struct MatrixStrides {
  int64_t row = 0, column = 0;

  SP_HOST_DEVICE int64_t At(int64_t r, int64_t c) const { return r * row + c * column; }
};

// The defaults are MatMul's.
struct ProductOptions {
  float alpha = 1, beta = 1;
  bool transpose_a = false, transpose_b = false;
  // The operand's first axis holds its rows, and the batch follows.
  bool rows_first_a = false, rows_first_b = false;
};

struct ProductShape {
  Layout<2> batches;  // Where each matrix of a and of b starts.
  int64_t rows = 0, columns = 0, depth = 0;
  MatrixStrides a, b, c;
};

template <typename T>
struct MatMulFunctor {
  ProductShape shape;
  float alpha, beta;
  const T* a;
  const T* b;
  const T* c;  // May be null.
  T* out;

  int64_t count() const { return shape.batches.count * shape.rows * shape.columns; }
  int64_t cost() const { return shape.depth; }

  SP_HOST_DEVICE void Finish(int64_t batch, int64_t row, int64_t column, T sum) const {
    T result = Scaled(sum, alpha);
    if (c != nullptr) result = WrappingAdd(result, Scaled(c[shape.c.At(row, column)], beta));
    out[(batch * shape.rows + row) * shape.columns + column] = result;
  }

  SP_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t column = i % shape.columns;
    const int64_t row = i / shape.columns % shape.rows;
    const int64_t batch = i / shape.columns / shape.rows;
    const auto at = shape.batches.Locate(batch);
    SumType<T> sum = 0;
    for (int64_t k = 0; k < shape.depth; ++k) {
      sum = WrappingAdd<SumType<T>>(
          sum, WrappingMul(a[at[0] + shape.a.At(row, k)], b[at[1] + shape.b.At(k, column)]));
    }
    Finish(batch, row, column, static_cast<T>(sum));
  }

  // A factor of 1 keeps every bit of a 64-bit integer.
  SP_HOST_DEVICE static T Scaled(T value, float factor) {
    return factor == 1 ? value : Convert<T>(static_cast<double>(value) * factor);
  }
};

ProductOptions ProductOptionsOf(const KernelRequest& request);
// For a product that has no c.
ProductShape ProductShapeOf(const Shape& a, const Shape& b, const Shape& out,
                            const ProductOptions& options = {});
ProductShape ProductShapeOf(const KernelCall& call, const ProductOptions& options);

template <typename T>
MatMulFunctor<T> DescribeMatMul(const KernelCall& call, const ProductOptions& options) {
  // As in BLAS, a beta of 0 ignores even a NaN in c.
  return {ProductShapeOf(call, options),
          options.alpha,
          options.beta,
          Elements<T>(call.inputs[0]),
          Elements<T>(call.inputs[1]),
          options.beta != 0 ? OptionalElements<T>(call.inputs, 2) : nullptr,
          Elements<T>(call.outputs[0])};
}

template <typename Launcher>
LaunchFunction MakeMatMul(Launcher& launcher, const KernelRequest& request) {
  return WideTypes::Describing(
      launcher, request,
      [options = ProductOptionsOf(request)]<typename T>(T, const KernelCall& call) {
        return DescribeMatMul<T>(call, options);
      });
}

}  // namespace shapeproof
