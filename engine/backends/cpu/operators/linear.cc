// Determinants, and products whose weights are chosen row by row.

#include "engine/backends/cpu/operators/functors.h"

namespace shapeproof {
namespace {

// By elimination with partial pivoting, in the matrix's memory.
double Determinant(double* matrix, int64_t n) {
  double product = 1;
  for (int64_t k = 0; k < n; ++k) {
    double *row = matrix + k * n, *pivot = row;
    for (double* other = row + n; other < matrix + n * n; other += n) {
      if (std::fabs(other[k]) > std::fabs(pivot[k]) || std::isnan(other[k])) pivot = other;
    }
    if (pivot != row) std::swap_ranges(row, row + n, pivot);
    product *= pivot != row ? -row[k] : row[k];
    if (row[k] == 0) break;
    for (double* other = row + n; other < matrix + n * n; other += n) {
      const double factor = other[k] / row[k];
      for (int64_t i = k + 1; i < n; ++i) other[i] -= factor * row[i];
    }
  }
  return product;
}

absl::Status Det(const CpuCall& c) {
  const Reals x(c.In(0)), y(c.Out(0));
  const int64_t n = c.In(0).shape.back();
  return c.ForEachWith<double>(n * n, ElementCount(c.Out(0).shape), n * n,
                               [&](int64_t item, double* matrix) {
                                 for (int64_t i = 0; i < n * n; ++i)
                                   matrix[i] = x[item * n * n + i];
                                 y.Set(item, Determinant(matrix, n));
                               });
}

// The rows that chose each group are gathered, so that each group is one product.
template <typename T>
absl::Status GroupedMatMulAs(const CpuCall& c) {
  const Shape& shape = c.Out(0).shape;
  const int64_t count = shape[0] * shape[1], n = shape[2], k = c.In(0).shape[1];
  SP_ASSIGN_OR_RETURN(auto* choices, (c.Take<std::pair<int64_t, int64_t>>({count})));
  SP_ASSIGN_OR_RETURN(T * rows, c.Take<T>({count, k}));
  SP_ASSIGN_OR_RETURN(T * products, c.Take<T>({count, n}));
  for (int64_t i = 0; i < count; ++i) choices[i] = {IntegerOf(c.In(2), i), i};
  std::sort(choices, choices + count);
  c.ForEach(count, k, [&](int64_t i) {
    std::copy_n(Elements<T>(c.In(0)) + choices[i].second / shape[1] * k, k, rows + i * k);
  });
  const MatrixStrides strides = c.Flag("transB") ? MatrixStrides{1, k} : MatrixStrides{n, 1};
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && choices[end].first == choices[begin].first) ++end;
    Multiply(c, {Layout<2>::Of({}, {}), end - begin, n, k, {k, 1}, strides, {}}, 1,
             rows + begin * k, Elements<T>(c.In(1)) + choices[begin].first * k * n,
             products + begin * n);
  }
  const T* bias = Elements<T>(c.In(3));
  c.ForEach(count, n, [&](int64_t i) {
    T* out = Elements<T>(c.Out(0)) + choices[i].second * n;
    std::copy_n(products + i * n, n, out);
    for (int64_t j = 0; bias != nullptr && j < n; ++j) out[j] += bias[choices[i].first * n + j];
  });
  return absl::OkStatus();
}

absl::Status GroupedMatMul(const CpuCall& c) {
  return c.In(0).dtype == DType::kF32 ? GroupedMatMulAs<float>(c) : GroupedMatMulAs<double>(c);
}

}  // namespace

CpuKernels LinearKernels() {
  return {{"Det", Det}, {"GroupedMatMul", GroupedMatMul, TakesF32OrF64}};
}

}  // namespace shapeproof
