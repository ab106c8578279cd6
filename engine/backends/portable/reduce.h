#pragma once

// Reductions, and the normalisations that are built on them. Floats are summed in double.

#include <cmath>
#include <cstdint>
#include <vector>

#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/layout.h"
#include "engine/backends/portable/scalar.h"

namespace shapeproof {

enum class ReduceOp : uint8_t { kSum, kMean, kMax, kMin };

inline constexpr std::pair<const char*, ReduceOp> kReductions[] = {
    {"ReduceSum", ReduceOp::kSum},          {"ReduceMean", ReduceOp::kMean},
    {"ReduceMax", ReduceOp::kMax},          {"ReduceMin", ReduceOp::kMin},
    {"GlobalAveragePool", ReduceOp::kMean}, {"GlobalMaxPool", ReduceOp::kMax}};

// A tensor as groups of elements. An element's offset is its group's plus its own as a member.
struct Grouping {
  Layout<1> groups;
  Layout<1> members;

  // The members of a group differ only along `axes`.
  static Grouping Along(absl::Span<const int64_t> shape, absl::Span<const int64_t> axes);
  // The members of a group differ only from `axis` on.
  static Grouping From(absl::Span<const int64_t> shape, int64_t axis);

  bool HasContiguousGroups() const { return members.rank == 1 && members.strides[0][0] == 1; }
  SP_HOST_DEVICE int64_t Start(int64_t group) const { return groups.Locate(group)[0]; }
  SP_HOST_DEVICE int64_t Member(int64_t member) const { return members.Locate(member)[0]; }
};

template <typename T>
using TotalType = std::conditional_t<std::is_floating_point_v<T>, double,
                                     std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

// The groups that a reduction or a global pool turns into one element each.
Grouping ReducedGroups(const KernelCall& call);

template <typename T>
struct ReduceFunctor {
  Grouping grouping;
  ReduceOp op;
  const T* in;
  T* out;

  int64_t count() const { return grouping.groups.count; }
  int64_t cost() const { return grouping.members.count; }

  SP_HOST_DEVICE void operator()(int64_t group) const {
    using Wide = TotalType<T>;
    const int64_t start = grouping.Start(group);
    const int64_t size = grouping.members.count;
    Wide total = 0;
    if (op == ReduceOp::kMax) total = Least<T>();
    if (op == ReduceOp::kMin) total = Greatest<T>();
    for (int64_t i = 0; i < size; ++i) {
      const Wide value = in[start + grouping.Member(i)];
      total = op == ReduceOp::kMax   ? MaxOrNan(total, value)
              : op == ReduceOp::kMin ? MinOrNan(total, value)
                                     : WrappingAdd(total, value);
    }
    // The mean of nothing is NaN, or 0 for integers.
    if (op == ReduceOp::kMean && (size > 0 || !std::is_integral_v<T>)) {
      total /= static_cast<Wide>(size);
    }
    out[group] = static_cast<T>(total);
  }
};

template <typename T>
struct SoftmaxFunctor {
  Grouping grouping;
  bool logarithm;
  const T* in;
  T* out;

  int64_t count() const { return grouping.groups.count; }
  int64_t cost() const { return 8 * grouping.members.count; }

  SP_HOST_DEVICE void operator()(int64_t group) const {
    const T* x = in + grouping.Start(group);
    T* y = out + grouping.Start(group);
    const int64_t size = grouping.members.count;
    T peak = Least<T>();
    for (int64_t i = 0; i < size; ++i) peak = MaxOrNan(peak, x[grouping.Member(i)]);
    // The peaks' terms are kept apart, or a small sum of the rest would be lost beside them.
    double peaks = 0, rest = 0;
    for (int64_t i = 0; i < size; ++i) {
      const T below = x[grouping.Member(i)] - peak;
      (below == 0 ? peaks : rest) += std::exp(below);
    }
    const auto norm = static_cast<T>(logarithm ? std::log1p(peaks - 1 + rest) : peaks + rest);
    for (int64_t i = 0; i < size; ++i) {
      const int64_t at = grouping.Member(i);
      y[at] = logarithm ? x[at] - peak - norm : std::exp(x[at] - peak) / norm;
    }
  }
};

template <typename T>
struct LayerNormFunctor {
  Layout<2> affine;  // Scale and bias, for each element of the input.
  int64_t rows, row_size;
  float epsilon;
  const T* in;
  const T* scale;
  const T* bias;  // May be null, as may `means` and `inverse_deviations`.
  T* out;
  float* means;
  float* inverse_deviations;

  int64_t count() const { return rows; }
  int64_t cost() const { return 4 * row_size; }

  SP_HOST_DEVICE void operator()(int64_t row) const {
    const int64_t begin = row * row_size;
    const int64_t end = begin + row_size;
    double sum = 0;
    for (int64_t i = begin; i < end; ++i) sum += in[i];
    const double mean = sum / static_cast<double>(row_size);
    double squares = 0;
    for (int64_t i = begin; i < end; ++i) squares += (in[i] - mean) * (in[i] - mean);
    const double inverse = 1 / std::sqrt(squares / static_cast<double>(row_size) + epsilon);
    for (int64_t i = begin; i < end; ++i) {
      const auto at = affine.Locate(i);
      out[i] = static_cast<T>((in[i] - mean) * inverse) * scale[at[0]] +
               (bias != nullptr ? bias[at[1]] : 0);
    }
    if (means != nullptr) means[row] = static_cast<float>(mean);
    if (inverse_deviations != nullptr) inverse_deviations[row] = static_cast<float>(inverse);
  }
};

template <typename Launcher>
LaunchFunction MakeReduce(Launcher& launcher, const KernelRequest& request, ReduceOp op) {
  return NumberTypes::Describing(launcher, request, [op]<typename T>(T, const KernelCall& call) {
    return ReduceFunctor<T>{ReducedGroups(call), op, Elements<T>(call.inputs[0]),
                            Elements<T>(call.outputs[0])};
  });
}

template <typename Launcher>
LaunchFunction MakeSoftmax(Launcher& launcher, const KernelRequest& request, bool logarithm) {
  return FloatTypes::Describing(
      launcher, request, [logarithm]<typename T>(T, const KernelCall& call) {
        return SoftmaxFunctor<T>{Grouping::Along(call.inputs[0].shape, ListParam(call, "axes")),
                                 logarithm, Elements<T>(call.inputs[0]),
                                 Elements<T>(call.outputs[0])};
      });
}

}  // namespace shapeproof
