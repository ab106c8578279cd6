#pragma once

// Reductions, softmax and products within the components of a packed tensor.

#include <cmath>
#include <cstdint>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/long_sums.h"
#include "engine/backends/portable/reduce.h"
#include "engine/backends/portable/segments.h"

namespace shapeproof {

// A group is one component's rows at one place on the axes that stay.
struct SegmentGroups {
  Layout<2> groups;  // The offset off the reduced axes, and the component.
  Layout<1> dense;   // The members in one row.
  Segments segments;
  int64_t row_stride;

  static SegmentGroups Of(const KernelCall& call);

  int64_t cost() const { return segments.mean_length() * dense.count; }

  // Calls `visit` with the offset of each member, and returns how many there are.
  template <typename Visit>
  SP_HOST_DEVICE int64_t ForEach(int64_t group, const Visit& visit) const {
    const auto at = groups.Locate(group);
    const Segments::Span span = segments.At(at[1]);
    for (int64_t member = 0; member < dense.count; ++member) {
      const int64_t first = at[0] + dense.Locate(member)[0] + span.begin * row_stride;
      for (int64_t row = 0; row < span.length; ++row) visit(first + row * row_stride);
    }
    return span.length * dense.count;
  }
};

enum class SegmentOp : uint8_t {
  kSum,
  kMean,
  kMax,
  kMin,
  kProduct,
  kSumOfSizes,
  kSumOfSquares,
  kNorm,
  kLogSum,
  kLogSumExp,
  kArgMax,
  kArgMin
};

// An empty component gives what an empty axis does.
template <typename T>
struct SegmentReduceFunctor {
  using Wide = TotalType<T>;

  SegmentGroups members;
  SegmentOp op;
  bool last;  // Of equal peaks.
  const T* in;
  void* out;

  int64_t count() const { return members.groups.count; }
  int64_t cost() const { return members.cost(); }

  SP_HOST_DEVICE void operator()(int64_t group) const {
    if (op >= SegmentOp::kArgMax) {
      static_cast<int64_t*>(out)[group] = Place(group);
    } else {
      static_cast<T*>(out)[group] =
          op >= SegmentOp::kNorm ? Convert<T>(RealTotal(group)) : static_cast<T>(Total(group, op));
    }
  }

  SP_HOST_DEVICE Wide Total(int64_t group, SegmentOp how) const {
    Wide total = how == SegmentOp::kProduct ? 1 : 0;
    if (how == SegmentOp::kMax) total = Least<T>();
    if (how == SegmentOp::kMin) total = Greatest<T>();
    const int64_t size = members.ForEach(group, [&](int64_t i) {
      const Wide value = in[i];
      total = how <= SegmentOp::kMean           ? WrappingAdd(total, value)
              : how == SegmentOp::kMax          ? MaxOrNan(total, value)
              : how == SegmentOp::kMin          ? MinOrNan(total, value)
              : how == SegmentOp::kProduct      ? WrappingMul(total, value)
              : how == SegmentOp::kSumOfSquares ? WrappingAdd(total, WrappingMul(value, value))
              : IsNegative(value)               ? WrappingSub(total, value)
                                                : WrappingAdd(total, value);
    });
    const bool divides = how == SegmentOp::kMean && (size > 0 || !std::is_integral_v<T>);
    return divides ? total / static_cast<Wide>(size) : total;
  }

  SP_HOST_DEVICE double RealTotal(int64_t group) const {
    // Exponentials are taken relative to the peak, so that they cannot overflow.
    double peak =
        op == SegmentOp::kLogSumExp ? static_cast<double>(Total(group, SegmentOp::kMax)) : 0;
    if (!std::isfinite(peak)) peak = 0;
    double sum = 0;
    members.ForEach(group, [&](int64_t i) {
      const auto value = static_cast<double>(in[i]);
      sum += op == SegmentOp::kNorm     ? value * value
             : op == SegmentOp::kLogSum ? value
                                        : std::exp(value - peak);
    });
    return op == SegmentOp::kNorm ? std::sqrt(sum) : peak + std::log(sum);
  }

  // NaN beats every number.
  SP_HOST_DEVICE int64_t Place(int64_t group) const {
    int64_t place = 0, row = 0;
    T best = 0;
    members.ForEach(group, [&](int64_t i) {
      const T value = in[i];
      const bool ties = IsNan(best) ? IsNan(value) : value == best;
      const bool beats = !IsNan(best) &&
                         (IsNan(value) || (op == SegmentOp::kArgMax ? value > best : value < best));
      if (row == 0 || beats || (last && ties)) {
        best = value;
        place = row;
      }
      ++row;
    });
    return place;
  }
};

template <typename T>
struct SegmentSoftmaxFunctor {
  SegmentGroups members;
  bool logarithm;
  const T* in;
  T* out;

  int64_t count() const { return members.groups.count; }
  int64_t cost() const { return 8 * members.cost(); }

  SP_HOST_DEVICE void operator()(int64_t group) const {
    T peak = Least<T>();
    members.ForEach(group, [&](int64_t i) { peak = MaxOrNan(peak, in[i]); });
    double sum = 0;
    members.ForEach(group, [&](int64_t i) { sum += out[i] = std::exp(in[i] - peak); });
    const auto norm = static_cast<T>(logarithm ? std::log(sum) : sum);
    members.ForEach(group,
                    [&](int64_t i) { out[i] = logarithm ? in[i] - peak - norm : out[i] / norm; });
  }
};

// Each packed row of A is multiplied by its own component's matrix.
struct SegmentProduct {
  Layout<3> outputs;  // The row's offset in A, the column's in B's first component, the packed row.
  Segments rows;
  int64_t component_stride, inner, columns;

  static SegmentProduct Of(const KernelCall& call);
};

template <typename T>
struct SegmentMatMulFunctor {
  SegmentProduct product;
  const int64_t* owners;
  const T* a;
  const T* b;
  T* out;

  int64_t count() const { return product.outputs.count; }
  int64_t cost() const { return product.inner + 1; }

  SP_HOST_DEVICE void operator()(int64_t i) const {
    const auto at = product.outputs.Locate(i);
    const int64_t column = at[1] + owners[at[2]] * product.component_stride;
    SumType<T> sum = 0;
    for (int64_t k = 0; k < product.inner; ++k) {
      sum =
          WrappingAdd<SumType<T>>(sum, WrappingMul(a[at[0] + k], b[column + k * product.columns]));
    }
    out[i] = static_cast<T>(sum);
  }
};

}  // namespace shapeproof
