#pragma once

// Normalisations by layer, group, instance and batch.

#include <cmath>
#include <cstdint>
#include <optional>

#include "base/status_macros.h"
#include "engine/backends/portable/broadcast.h"
#include "engine/backends/portable/reduce.h"

namespace shapeproof {

// A layer normalisation that takes the mean to be 0.
template <typename T>
struct RmsNormFunctor {
  LayerNormFunctor<T> layer;  // It has no bias.

  int64_t count() const { return layer.rows; }
  int64_t cost() const { return layer.cost(); }

  SP_HOST_DEVICE void Record(int64_t row, double inverse) const {
    if (layer.means != nullptr) layer.means[row] = 0;
    if (layer.inverse_deviations != nullptr) {
      layer.inverse_deviations[row] = static_cast<float>(inverse);
    }
  }

  SP_HOST_DEVICE double Inverse(double squares) const {
    return 1 / std::sqrt(squares / static_cast<double>(layer.row_size) + layer.epsilon);
  }

  SP_HOST_DEVICE void operator()(int64_t row) const {
    const int64_t begin = row * layer.row_size, end = begin + layer.row_size;
    double squares = 0;
    for (int64_t i = begin; i < end; ++i) squares += static_cast<double>(layer.in[i]) * layer.in[i];
    const double inverse = Inverse(squares);
    for (int64_t i = begin; i < end; ++i) {
      layer.out[i] = static_cast<T>(layer.in[i] * inverse) * layer.scale[layer.affine.Locate(i)[0]];
    }
    Record(row, inverse);
  }
};

// With the statistics given. An item is the elements of one channel of one image.
template <typename T>
struct BatchNormFunctor {
  int64_t planes, plane_size, channels;
  float epsilon;
  const T *in, *scale, *bias, *mean, *variance;
  T* out;

  int64_t count() const { return planes; }
  int64_t cost() const { return plane_size; }

  SP_HOST_DEVICE void operator()(int64_t plane) const {
    const int64_t channel = plane % channels, begin = plane * plane_size, end = begin + plane_size;
    const T factor = scale[channel] / std::sqrt(variance[channel] + epsilon);
    const T center = mean[channel], shift = bias[channel];
    for (int64_t i = begin; i < end; ++i) out[i] = (in[i] - center) * factor + shift;
  }
};

// Where an operator that normalises rows keeps its operands. -1 is for one that it lacks.
struct Normalization {
  bool centers = true;
  bool by_channels = false;  // A row is a group of channels, and each has one scale.
  bool skips = false;        // Input 1 is added first, and the sum is output 3.
  int scale = 1, bias = -1, skip_bias = -1;
  int mean = -1, inverse_deviation = -1;
  int64_t groups = 0;  // 0 for one to each channel.
  float epsilon = 0;
};

inline constexpr std::pair<const char*, Normalization> kNormalizations[] = {
    {"LayerNormalization", {.bias = 2, .mean = 1, .inverse_deviation = 2}},
    {"RMSNormalization", {.centers = false}},
    {"SimplifiedLayerNormalization", {.centers = false, .inverse_deviation = 1}},
    {"InstanceNormalization", {.by_channels = true, .bias = 2}},
    {"GroupNormalization", {.by_channels = true, .bias = 2}}};

// The form with the node's attributes. Nothing for operands whose dtypes differ.
std::optional<Normalization> FitNormalization(Normalization form, const KernelRequest& request);

struct NormalizedRows {
  Layout<2> affine;
  int64_t rows, row_size;
};

NormalizedRows RowsOf(const KernelCall& call, const Normalization& form);
// Null unless that output is wanted.
float* StatisticOf(const KernelCall& call, int position);

template <typename T, typename Launcher>
absl::Status RunNormalization(Launcher& launcher, const Normalization& form,
                              const KernelCall& call) {
  const DeviceTensor& x = call.inputs[0];
  T* in = Elements<T>(x);
  if (form.skips) {
    in = OptionalElements<T>(call.outputs, 3);
    if (in == nullptr) {
      SP_ASSIGN_OR_RETURN(in, call.scratch->Take<T>(ElementCount(x.shape)));
    }
    const auto add = [&](const T* left, const DeviceTensor& right) {
      return launcher.Run(BinaryFunctor<T>{BroadcastLayout(x.shape, x.shape, right.shape),
                                           BinaryOp::kAdd, left, Elements<T>(right), in});
    };
    SP_RETURN_IF_ERROR(add(Elements<T>(x), call.inputs[1]));
    if (const DeviceTensor* bias = OptionalOperand(call.inputs, form.skip_bias)) {
      SP_RETURN_IF_ERROR(add(in, *bias));
    }
  }
  const NormalizedRows& rows = call.memo.Get([&] { return RowsOf(call, form); });
  const LayerNormFunctor<T> functor = {
      .affine = rows.affine,
      .rows = rows.rows,
      .row_size = rows.row_size,
      .epsilon = form.epsilon,
      .in = in,
      .scale = Elements<T>(call.inputs[form.scale]),
      .bias = OptionalElements<T>(call.inputs, form.bias),
      .out = Elements<T>(call.outputs[0]),
      .means = StatisticOf(call, form.mean),
      .inverse_deviations = StatisticOf(call, form.inverse_deviation)};
  return form.centers ? launcher.Run(functor) : launcher.Run(RmsNormFunctor<T>{functor});
}

template <typename Launcher>
LaunchFunction MakeNormalization(Launcher& launcher, const KernelRequest& request,
                                 const Normalization& operands) {
  const std::optional<Normalization> form = FitNormalization(operands, request);
  if (!form) return nullptr;
  return FloatTypes::Running(request,
                             [&launcher, form = *form]<typename T>(T, const KernelCall& call) {
                               return RunNormalization<T>(launcher, form, call);
                             });
}

template <typename Launcher>
LaunchFunction MakeBatchNorm(Launcher& launcher, const KernelRequest& request) {
  if (request.output_dtypes.size() > 1 || !AllAre(request.input_dtypes, InputDType(request, 0)))
    return nullptr;
  const float epsilon = AttributesOf(request).Float("epsilon");
  return FloatTypes::Describing(
      launcher, request, [epsilon]<typename T>(T, const KernelCall& call) {
        const auto input = [&](size_t i) { return Elements<T>(call.inputs[i]); };
        const Shape &shape = call.inputs[0].shape, &channels = call.inputs[1].shape;
        const int64_t plane_size = DimProduct(shape, 1 + channels.size(), shape.size());
        return BatchNormFunctor<T>{ElementCount(shape) / plane_size,
                                   plane_size,
                                   ElementCount(channels),
                                   epsilon,
                                   input(0),
                                   input(1),
                                   input(2),
                                   input(3),
                                   input(4),
                                   Elements<T>(call.outputs[0])};
      });
}

}  // namespace shapeproof
