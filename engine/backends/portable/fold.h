#pragma once

// The rarer walks over a group: products and norms, the place of the peak, and running totals.

#include <cmath>
#include <cstdint>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/long_sums.h"
#include "engine/backends/portable/reduce.h"

namespace shapeproof {

enum class FoldOp : uint8_t {
  kSum,
  kProduct,
  kSumOfSizes,
  kSumOfSquares,
  kNorm,
  kLogSum,
  kLogSumExp
};

template <typename T>
struct FoldFunctor {
  Grouping grouping;
  FoldOp op;
  double power;  // Of the norm.
  const T* in;
  T* out;

  int64_t count() const { return grouping.groups.count; }
  int64_t cost() const { return 2 * grouping.members.count; }

  SP_HOST_DEVICE void operator()(int64_t group) const {
    const T* x = in + grouping.Start(group);
    out[group] = op >= FoldOp::kNorm ? Convert<T>(RealTotal(x)) : static_cast<T>(Total(x));
  }

  SP_HOST_DEVICE TotalType<T> Total(const T* x) const {
    using Wide = TotalType<T>;
    Wide total = op == FoldOp::kProduct ? 1 : 0;
    for (int64_t i = 0; i < grouping.members.count; ++i) {
      const Wide value = x[grouping.Member(i)];
      if (op == FoldOp::kProduct) {
        total = WrappingMul(total, value);
      } else if (op == FoldOp::kSumOfSquares) {
        total = WrappingAdd(total, WrappingMul(value, value));
      } else {
        total = IsNegative(value) ? WrappingSub(total, value) : WrappingAdd(total, value);
      }
    }
    return total;
  }

  SP_HOST_DEVICE double RealTotal(const T* x) const {
    const int64_t size = grouping.members.count;
    // Powers and exponentials are taken relative to the peak, so that they cannot overflow.
    const bool needs_peak = op == FoldOp::kLogSumExp || (op == FoldOp::kNorm && power != 2);
    auto peak = Least<double>();
    for (int64_t i = 0; needs_peak && i < size; ++i) {
      const auto value = static_cast<double>(x[grouping.Member(i)]);
      peak = MaxOrNan(peak, op == FoldOp::kNorm ? std::fabs(value) : value);
    }
    if (!std::isfinite(peak) || peak == 0) peak = op == FoldOp::kNorm ? 1 : 0;
    double sum = 0;
    for (int64_t i = 0; i < size; ++i) {
      const auto value = static_cast<double>(x[grouping.Member(i)]);
      if (op == FoldOp::kNorm) {
        sum += power == 2 ? value * value : std::pow(std::fabs(value) / peak, power);
      } else {
        sum += op == FoldOp::kLogSum ? value : std::exp(value - peak);
      }
    }
    if (op != FoldOp::kNorm) return peak + std::log(sum);
    return power == 2 ? std::sqrt(sum) : peak * std::pow(sum, 1 / power);
  }
};

// ArgMax and ArgMin write `places`, and Hardmax writes `marks`. NaN beats every number.
template <typename T>
struct PeakFunctor {
  Grouping grouping;
  bool largest, last;
  const T* in;
  int64_t* places;
  T* marks;

  int64_t count() const { return grouping.groups.count; }
  int64_t cost() const { return grouping.members.count; }

  SP_HOST_DEVICE void operator()(int64_t group) const {
    const int64_t start = grouping.Start(group), size = grouping.members.count;
    int64_t place = last ? size - 1 : 0;
    T best = in[start + grouping.Member(place)];
    for (int64_t step = 1; step < size && !IsNan(best); ++step) {
      const int64_t i = last ? size - 1 - step : step;
      const T value = in[start + grouping.Member(i)];
      if (largest ? value <= best : value >= best) continue;
      best = value;
      place = i;
    }
    if (places != nullptr) places[group] = place;
    for (int64_t i = 0; marks != nullptr && i < size; ++i) {
      marks[start + grouping.Member(i)] = i == place ? 1 : 0;
    }
  }
};

// log(exp(a) + exp(b)).
SP_HOST_DEVICE inline double LogAddExp(double a, double b) {
  return MaxOrNan(a, b) + std::log1p(a == b ? 1 : std::exp(-std::fabs(a - b)));
}

template <typename T>
struct RunningTotalFunctor {
  Grouping grouping;
  FoldOp op;
  bool exclusive, reverse;
  const T* in;
  T* out;

  int64_t count() const { return grouping.groups.count; }
  int64_t cost() const { return grouping.members.count; }

  SP_HOST_DEVICE void operator()(int64_t group) const {
    const int64_t start = grouping.Start(group), size = grouping.members.count;
    SumType<T> total = op == FoldOp::kLogSumExp ? Least<T>() : op == FoldOp::kProduct ? 1 : 0;
    for (int64_t step = 0; step < size; ++step) {
      const int64_t at = start + grouping.Member(reverse ? size - 1 - step : step);
      const SumType<T> before = total, value = in[at];
      total = op == FoldOp::kProduct ? WrappingMul(total, value) : WrappingAdd(total, value);
      if constexpr (std::is_floating_point_v<T>) {
        if (op == FoldOp::kLogSumExp) total = LogAddExp(before, value);
      }
      out[at] = static_cast<T>(exclusive ? before : total);
    }
  }
};

template <typename Launcher>
LaunchFunction MakeFold(Launcher& launcher, const KernelRequest& request, FoldOp op) {
  // ReduceL2 has no such attribute.
  const auto power = static_cast<double>(AttributesOf(request).Or<int64_t>("p", 2));
  return WideTypes::Describing(
      launcher, request, [op, power]<typename T>(T, const KernelCall& call) {
        return FoldFunctor<T>{ReducedGroups(call), op, power, Elements<T>(call.inputs[0]),
                              Elements<T>(call.outputs[0])};
      });
}

template <typename Launcher>
LaunchFunction MakePeak(Launcher& launcher, const KernelRequest& request, bool largest,
                        bool marks) {
  const bool last = AttributesOf(request).Flag("select_last_index");
  return WideTypes::Describing(launcher, request,
                               [marks, largest, last]<typename T>(T, const KernelCall& call) {
                                 const DeviceTensor& out = call.outputs[0];
                                 return PeakFunctor<T>{ReducedGroups(call),
                                                       largest,
                                                       last,
                                                       Elements<T>(call.inputs[0]),
                                                       marks ? nullptr : Elements<int64_t>(out),
                                                       marks ? Elements<T>(out) : nullptr};
                               });
}

template <typename Launcher>
LaunchFunction MakeRunningTotal(Launcher& launcher, const KernelRequest& request, FoldOp op) {
  const bool exclusive = AttributesOf(request).Flag("exclusive");
  const bool reverse = AttributesOf(request).Flag("reverse");
  return WideTypes::Describing(
      launcher, request, [op, exclusive, reverse]<typename T>(T, const KernelCall& call) {
        return RunningTotalFunctor<T>{
            ReducedGroups(call),         op, exclusive, reverse, Elements<T>(call.inputs[0]),
            Elements<T>(call.outputs[0])};
      });
}

}  // namespace shapeproof
