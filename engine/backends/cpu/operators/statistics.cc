// The rarer normalisations, and losses.

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/portable/placement.h"
#include "engine/backends/portable/reduce.h"

namespace shapeproof {
namespace {

// Calls visit(offset) for each member of a group.
template <typename Visit>
void ForEachMember(const Grouping& grouping, int64_t group, const Visit& visit) {
  const int64_t start = grouping.Start(group);
  for (int64_t i = 0; i < grouping.members.count; ++i) visit(start + grouping.Member(i));
}

struct Spread {
  double mean = 0, variance = 0;

  Spread(const Reals& x, const Grouping& grouping, int64_t group) {
    const auto size = static_cast<double>(grouping.members.count);
    ForEachMember(grouping, group, [&](int64_t at) { mean += x[at]; });
    mean /= size;
    ForEachMember(grouping, group,
                  [&](int64_t at) { variance += (x[at] - mean) * (x[at] - mean); });
    variance /= size;
  }
};

absl::Status MeanVarianceNormalization(const CpuCall& c) {
  const Grouping grouping = ReducedGroups(c.call);
  const Reals x(c.In(0)), y(c.Out(0));
  const double epsilon = c.Float("epsilon");
  c.ForEach(grouping.groups.count, 16 * grouping.members.count, [&](int64_t group) {
    const Spread spread(x, grouping, group);
    const double deviation = std::sqrt(spread.variance) + epsilon;
    ForEachMember(grouping, group,
                  [&](int64_t at) { y.Set(at, (x[at] - spread.mean) / deviation); });
  });
  return absl::OkStatus();
}

absl::Status LpNormalization(const CpuCall& c) {
  const Grouping grouping = ReducedGroups(c.call);
  const Reals x(c.In(0)), y(c.Out(0));
  const bool squares = c.Int("p") == 2;
  c.ForEach(grouping.groups.count, 8 * grouping.members.count, [&](int64_t group) {
    // Relative to the peak, the sum neither overflows nor vanishes.
    double peak = 0, sum = 0;
    ForEachMember(grouping, group, [&](int64_t at) { peak = std::max(peak, std::fabs(x[at])); });
    if (peak == 0 || std::isinf(peak)) peak = 1;
    ForEachMember(grouping, group, [&](int64_t at) {
      const double size = std::fabs(x[at]) / peak;
      sum += squares ? size * size : size;
    });
    const double norm = sum == 0 ? 1 : squares ? std::sqrt(sum) : sum;
    ForEachMember(grouping, group, [&](int64_t at) { y.Set(at, x[at] / peak / norm); });
  });
  return absl::OkStatus();
}

// With the batch's own statistics.
absl::Status TrainBatchNormalization(const CpuCall& c) {
  const Shape &shape = c.In(0).shape, &channels = c.In(1).shape;
  const int64_t count = ElementCount(channels);
  const Grouping grouping = Grouping::Along(
      {shape[0], count, DimProduct(shape, 1 + channels.size(), shape.size())}, {0, 2});
  const Reals x(c.In(0)), y(c.Out(0));
  const double momentum = c.Float("momentum"), epsilon = c.Float("epsilon");
  // std::lerp would lose a NaN.
  const auto running = [=](double now, double old) {
    return old * momentum + now * (1 - momentum);
  };
  c.ForEach(count, 16 * grouping.members.count, [&](int64_t channel) {
    const Spread spread(x, grouping, channel);
    const double inverse = 1 / std::sqrt(spread.variance + epsilon);
    const double factor = inverse * Reals(c.In(1))[channel], shift = Reals(c.In(2))[channel];
    ForEachMember(grouping, channel,
                  [&](int64_t at) { y.Set(at, (x[at] - spread.mean) * factor + shift); });
    Reals(c.Out(1)).Set(channel, running(spread.mean, Reals(c.In(3))[channel]));
    Reals(c.Out(2)).Set(channel, running(spread.variance, Reals(c.In(4))[channel]));
    // ONNX Runtime saves the inverse deviation under the name of the variance.
    Reals(c.Out(3)).Set(channel, spread.mean);
    Reals(c.Out(4)).Set(channel, inverse);
  });
  return absl::OkStatus();
}

absl::Status TakesTraining(const KernelRequest& request) {
  return request.output_dtypes.size() > 1 ? absl::OkStatus() : NoKernelError(request);
}

absl::Status Lrn(const CpuCall& c) {
  const AroundAxis channels = AroundAxis::Of(c.In(0).shape, 1);
  const Reals x(c.In(0)), y(c.Out(0));
  const int64_t size = c.Int("size"), inner = channels.inner;
  const double alpha = c.Float("alpha") / static_cast<double>(size), bias = c.Float("bias");
  const double beta = c.Float("beta");
  c.ForEach(channels.outer * channels.length, 32 * inner, [&](int64_t plane) {
    const int64_t channel = plane % channels.length;
    const int64_t below = std::min(size / 2, channel),
                  above = std::min(size / 2, channels.length - 1 - channel);
    for (int64_t at = plane * inner; at < (plane + 1) * inner; ++at) {
      double squares = 0;
      for (int64_t i = -below; i <= above; ++i) squares += x[at + i * inner] * x[at + i * inner];
      y.Set(at, x[at] * std::pow(bias + alpha * squares, -beta));
    }
  });
  return absl::OkStatus();
}

// The peak of a line, and the logarithm of the sum of its exponentials once that is taken away.
std::pair<double, double> SoftmaxNorm(const Reals& x, int64_t begin, int64_t end, int64_t step) {
  int64_t top = begin;
  for (int64_t at = begin; at < end; at += step) top = x[at] > x[top] ? at : top;
  double rest = 0;
  for (int64_t at = begin; at < end; at += step) rest += at != top ? std::exp(x[at] - x[top]) : 0;
  return {begin < end ? x[top] : 0, std::log1p(rest)};
}

// The scores are logarithms of probabilities, once `Softmax` has made them so.
template <bool Softmax>
absl::Status Loss(const CpuCall& c) {
  const AroundAxis classes = AroundAxis::Of(c.In(0).shape, 1);
  const Reals scores(c.In(0)), weights(c.In(2)), loss(c.Out(0)), logarithms(c.Out(1));
  const std::string_view reduction = c.Text("reduction");
  const auto* ignored = c.Find<int64_t>("ignore_index");
  double total = 0, total_weight = 0;
  for (int64_t line = 0; line < classes.lines(); ++line) {
    const int64_t start = classes.Start(line), end = start + classes.length * classes.inner;
    const auto [peak, norm] =
        Softmax ? SoftmaxNorm(scores, start, end, classes.inner) : std::pair(0.0, 0.0);
    const auto logarithm = [&scores, peak = peak, norm = norm](int64_t at) {
      return scores[at] - peak - norm;
    };
    for (int64_t at = start; logarithms && at < end; at += classes.inner)
      logarithms.Set(at, logarithm(at));
    const int64_t label = IntegerOf(c.In(1), line);
    const bool counts = ignored == nullptr || label != *ignored;
    const double weight = counts ? weights.Or(label, 1) : 0;
    const double own = counts ? -weight * logarithm(start + label * classes.inner) : 0;
    if (reduction == "none") loss.Set(line, own);
    total += own;
    total_weight += weight;
  }
  if (reduction != "none") loss.Set(0, reduction == "sum" ? total : total / total_weight);
  return absl::OkStatus();
}

}  // namespace

CpuKernels StatisticsKernels() {
  return {{"MeanVarianceNormalization", MeanVarianceNormalization},
          {"LpNormalization", LpNormalization},
          {"BatchNormalization", TrainBatchNormalization, TakesTraining},
          {"LRN", Lrn},
          {"NegativeLogLikelihoodLoss", Loss<false>},
          {"SoftmaxCrossEntropyLoss", Loss<true>}};
}

}  // namespace shapeproof
