#pragma once

// Sliding windows: convolutions and pools.

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>

#include "base/status_macros.h"
#include "engine/backends/portable/kernel_table.h"
#include "engine/backends/portable/layout.h"
#include "engine/backends/portable/long_sums.h"
#include "engine/backends/portable/scalar.h"

namespace shapeproof {

inline constexpr int kSpatialAxes = 3;
using Point = std::array<int64_t, kSpatialAxes>;

SP_HOST_DEVICE inline int64_t Volume(const Point& dims) {
  return WrappingMul(WrappingMul(dims[0], dims[1]), dims[2]);
}

SP_HOST_DEVICE inline Point PointAt(int64_t position, const Point& dims) {
  return {position / dims[2] / dims[1], position / dims[2] % dims[1], position % dims[2]};
}

// Always three spatial axes; those that an operator lacks come first and have one element.
struct Window {
  int64_t batch = 0, in_channels = 0, out_channels = 0, groups = 1;
  Point in{}, out{}, kernel{}, strides{}, dilations{}, pads{};

  // Where a tap of the window at `place` lands along an axis. It may be in the padding.
  SP_HOST_DEVICE int64_t Reach(int axis, int64_t place, int64_t tap) const {
    return place * strides[axis] + tap * dilations[axis] - pads[axis];
  }

  // The input coordinate that a tap brings to output coordinate `place`, or a negative number.
  template <bool Transposed>
  SP_HOST_DEVICE int64_t Source(int axis, int64_t place, int64_t tap) const {
    int64_t source = 0;
    if constexpr (Transposed) {
      const int64_t distance = place - Reach(axis, 0, tap);
      source = distance % strides[axis] == 0 ? distance / strides[axis] : -1;
    } else {
      source = Reach(axis, place, tap);
    }
    return source < in[axis] ? source : -1;
  }

  // A pool's kernel is no tensor, so it may be far longer than the input. This much can be inside.
  SP_HOST_DEVICE Point KernelInside() const {
    return {MinOrNan(kernel[0], in[0]), MinOrNan(kernel[1], in[1]), MinOrNan(kernel[2], in[2])};
  }

  // The first tap of the window at `place` that reaches `coordinate` or beyond.
  SP_HOST_DEVICE int64_t FirstTapAt(int axis, int64_t place, int64_t coordinate) const {
    const int64_t distance = coordinate - Reach(axis, place, 0);
    return distance <= 0 ? 0 : (distance - 1) / dilations[axis] + 1;
  }

  // Calls visit(tap, input position) for each tap that reaches the output's `position`.
  template <bool Transposed, typename Visit>
  SP_HOST_DEVICE void ForEachTap(int64_t position, const Visit& visit) const {
    const Point place = PointAt(position, out);
    Point begin{};
    Point end = kernel;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      if (Transposed || kernel[axis] <= in[axis]) continue;
      begin[axis] = FirstTapAt(axis, place[axis], 0);
      end[axis] = MinOrNan(kernel[axis], FirstTapAt(axis, place[axis], in[axis]));
      if (begin[axis] >= end[axis]) return;
    }
    for (int64_t kz = begin[0]; kz < end[0]; ++kz) {
      const int64_t z = Source<Transposed>(0, place[0], kz);
      for (int64_t ky = begin[1]; z >= 0 && ky < end[1]; ++ky) {
        const int64_t y = Source<Transposed>(1, place[1], ky);
        const int64_t row = WrappingMul(WrappingAdd(WrappingMul(kz, kernel[1]), ky), kernel[2]);
        for (int64_t kx = begin[2]; y >= 0 && kx < end[2]; ++kx) {
          const int64_t x = Source<Transposed>(2, place[2], kx);
          if (x >= 0) visit(WrappingAdd(row, kx), (z * in[1] + y) * in[2] + x);
        }
      }
    }
  }
};

// A rule's sums do not wrap, and a kernel's do. Where this is OK, no place that a tap reaches can.
absl::Status CheckReach(const KernelCall& call);
// kUnimplemented for more than three spatial axes.
absl::StatusOr<Window> WindowOf(const KernelCall& call);
// The same error when the model loads, if the node or its input `weights` shows the axes.
absl::Status CheckWindowAxes(const KernelRequest& request, size_t weights);
// The last `axes` of `values`, after as many of `filler` as it takes.
Point LastAxes(const std::vector<int64_t>& values, int64_t axes, int64_t filler);

template <typename T, bool Transposed>
struct ConvFunctor {
  Window window;
  const T* in;
  const T* weights;
  const T* bias;  // May be null.
  T* out;

  int64_t count() const { return window.batch * window.out_channels * Volume(window.out); }
  int64_t cost() const { return window.in_channels / window.groups * Volume(window.kernel); }

  SP_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t plane = i / Volume(window.out);
    const int64_t channel = plane % window.out_channels;
    const int64_t ins = window.in_channels / window.groups;
    const int64_t outs = window.out_channels / window.groups;
    const int64_t first_in = channel / outs * ins;
    const int64_t first_plane = plane / window.out_channels * window.in_channels + first_in;
    const int64_t first_filter = Transposed ? first_in * outs + channel % outs : channel * ins;
    SumType<T> sum = bias != nullptr ? bias[channel] : 0;
    window.ForEachTap<Transposed>(i % Volume(window.out), [&](int64_t tap, int64_t source) {
      for (int64_t c = 0; c < ins; ++c) {
        const int64_t filter = first_filter + (Transposed ? c * outs : c);
        sum += in[(first_plane + c) * Volume(window.in) + source] *
               weights[filter * Volume(window.kernel) + tap];
      }
    });
    out[i] = static_cast<T>(sum);
  }
};

// A window that lies wholly in the padding gives the lowest finite value, and index -1.
template <typename T>
struct MaxPoolFunctor {
  Window window;
  const T* in;
  T* out;
  int64_t* indices;  // May be null.
  bool column_major;

  int64_t count() const { return window.batch * window.out_channels * Volume(window.out); }
  int64_t cost() const { return 4 * Volume(window.KernelInside()); }

  SP_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t start = i / Volume(window.out) * Volume(window.in);
    T best = std::numeric_limits<T>::lowest();
    int64_t found = -1;
    window.ForEachTap<false>(i % Volume(window.out), [&](int64_t /*tap*/, int64_t source) {
      const T value = in[start + source];
      if (found < 0 || value > best || IsNan(value)) {
        best = value;
        found = source;
      }
    });
    out[i] = best;
    if (indices == nullptr) return;
    if (found >= 0 && column_major) {
      const Point at = PointAt(found, window.in);
      found = (at[2] * window.in[1] + at[1]) * window.in[0] + at[0];
    }
    indices[i] = found < 0 ? -1 : start + found;
  }
};

// AveragePool, and LpPool if it has a power.
template <typename T>
struct SumPoolFunctor {
  Window window;
  Point pads_end;
  bool counts_padding;
  std::optional<double> power;
  const T* in;
  T* out;

  int64_t count() const { return window.batch * window.out_channels * Volume(window.out); }
  int64_t cost() const { return 4 * Volume(window.KernelInside()); }

  // Under ceil_mode the last window may reach past the padding too, and that part never counts.
  SP_HOST_DEVICE double PaddedTaps(int64_t position) const {
    const Point place = PointAt(position, window.out);
    double taps = 1;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      const int64_t room = window.in[axis] + pads_end[axis] - window.Reach(axis, place[axis], 0);
      taps *= static_cast<double>(
          MinOrNan(window.kernel[axis], (room - 1) / window.dilations[axis] + 1));
    }
    return taps;
  }

  SP_HOST_DEVICE void operator()(int64_t i) const {
    const T* plane = in + i / Volume(window.out) * Volume(window.in);
    const int64_t position = i % Volume(window.out);
    double sum = 0, taps = 0;
    window.ForEachTap<false>(position, [&](int64_t /*tap*/, int64_t source) {
      const double value = plane[source];
      sum += power ? std::pow(std::fabs(value), *power) : value;
      ++taps;
    });
    if (counts_padding) taps = PaddedTaps(position);
    out[i] = static_cast<T>(power ? std::pow(sum, 1 / *power) : sum / MaxOrNan(taps, 1.0));
  }
};

template <typename T, bool Transposed>
ConvFunctor<T, Transposed> DescribeConv(const KernelCall& call, const Window& window) {
  return {window, Elements<T>(call.inputs[0]), Elements<T>(call.inputs[1]),
          OptionalElements<T>(call.inputs, 2), Elements<T>(call.outputs[0])};
}

template <typename Launcher>
LaunchFunction MakeConv(Launcher& launcher, const KernelRequest& request, bool transposed) {
  return FloatTypes::Running(
      request, [&launcher, transposed]<typename T>(T, const KernelCall& call) -> absl::Status {
        SP_ASSIGN_OR_RETURN(const Window window, WindowOf(call));
        return transposed ? launcher.Run(DescribeConv<T, true>(call, window))
                          : launcher.Run(DescribeConv<T, false>(call, window));
      });
}

template <typename Launcher>
LaunchFunction MakeMaxPool(Launcher& launcher, const KernelRequest& request) {
  const bool column_major = AttributesOf(request).Flag("storage_order");
  return NumberTypes::Running(
      request, [&launcher, column_major]<typename T>(T, const KernelCall& call) -> absl::Status {
        SP_ASSIGN_OR_RETURN(const Window window, WindowOf(call));
        return launcher.Run(
            MaxPoolFunctor<T>{window, Elements<T>(call.inputs[0]), Elements<T>(call.outputs[0]),
                              OptionalElements<int64_t>(call.outputs, 1), column_major});
      });
}

template <typename Launcher>
LaunchFunction MakeSumPool(Launcher& launcher, const KernelRequest& request) {
  const bool counts_padding = AttributesOf(request).Flag("count_include_pad");
  std::optional<double> power;
  if (const auto* p = AttributesOf(request).Find<int64_t>("p")) power = static_cast<double>(*p);
  return FloatTypes::Running(
      request,
      [&launcher, counts_padding, power]<typename T>(T, const KernelCall& call) -> absl::Status {
        SP_ASSIGN_OR_RETURN(const Window window, WindowOf(call));
        const std::vector<int64_t>& pads = ListParam(call, "pads_end");
        return launcher.Run(SumPoolFunctor<T>{window, LastAxes(pads, std::ssize(pads), 0),
                                              counts_padding, power, Elements<T>(call.inputs[0]),
                                              Elements<T>(call.outputs[0])});
      });
}

// A device adds these first: they refuse too many axes, and otherwise decline.
template <typename Backend, typename Made>
void AddWindowChecks(KernelTable<Backend, Made>& table) {
  const auto check = [](Backend&, const KernelRequest& request,
                        size_t weights) -> absl::StatusOr<Made> {
    SP_RETURN_IF_ERROR(CheckWindowAxes(request, weights));
    return Made();
  };
  table.Add(
      {"AveragePool", "LpPool", "MaxPool", "Conv", "ConvInteger", "ConvTranspose", "DeformConv"},
      check, 1U);
  table.Add({"QLinearConv"}, check, 3U);
}

}  // namespace shapeproof
