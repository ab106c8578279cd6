#include "ops/shapes/float_steps.h"

#include <algorithm>
#include <cmath>

namespace shapeproof {
namespace {

using FloatStepOp = FloatSteps::Op;

constexpr size_t kMaxFloatSteps = 12;
// Where a bound on the errors is too coarse, so many sources are tried one by one.
constexpr Wide kMaxTriedSources = 1 << 17;
constexpr Wide kShortestStretch = 64;

double SpacingAt(double value, int precision) {
  const int least = precision == kF16Precision ? -13 : precision == kF64Precision ? -1021 : -125;
  int exponent = 0;
  std::frexp(value, &exponent);
  return std::ldexp(1.0, std::max(exponent, least) - precision);
}

double Unrounded(const FloatSteps::Step& step, double value) {
  if (step.op == FloatStepOp::kAdd) return value + step.operand;
  return step.op == FloatStepOp::kMultiply ? value * step.operand : value / step.operand;
}

// What the step does to the distance between two numbers.
double Stretched(const FloatSteps::Step& step, double distance) {
  return step.op == FloatStepOp::kAdd ? distance : Unrounded(step, distance);
}

bool OnlyConverts(const FloatSteps::Step& step) {
  return step.op == FloatStepOp::kMultiply && std::fabs(step.operand) == 1;
}

}  // namespace

double RoundedTo(double value, int precision) {
  if (precision == kF64Precision) return value;
  if (precision == kF32Precision && std::fabs(value) < 0x1p127) {
    // GCC 12 drops a pair of roundings to float and back when it vectorises them.
    const volatile auto single = static_cast<float>(value);
    return single;
  }
  const double spacing = SpacingAt(value, precision);
  return std::nearbyint(value / spacing) * spacing;
}

std::shared_ptr<const FloatSteps> FloatSteps::From(const Expr& source, int precision) {
  constexpr Wide kLargestSource = Wide{1} << 52;
  if (source.overflowed() || !source.range().Within({-kLargestSource, kLargestSource})) {
    return nullptr;
  }
  FloatSteps none;
  none.source_ = source;
  return none.Then({Op::kMultiply, 1, precision});
}

std::shared_ptr<const FloatSteps> FloatSteps::Then(const Step& step) const {
  if (steps_.size() == kMaxFloatSteps || (step.op != Op::kAdd && step.operand == 0)) return nullptr;
  auto longer = std::make_shared<FloatSteps>(*this);
  longer->steps_.push_back(step);
  const auto [first, last] = source_.range();
  const double size = std::max(std::fabs(longer->At(first)), std::fabs(longer->At(last)));
  return size < 0x1p100 ? longer : nullptr;
}

double FloatSteps::At(Wide source) const {
  auto value = static_cast<double>(static_cast<int64_t>(source));
  for (const Step& step : steps_) value = RoundedTo(Unrounded(step, value), step.precision);
  return value;
}

Cond FloatSteps::Where(const std::function<bool(double)>& test) const {
  auto [before, after] = source_.range();
  const bool at_first = test(At(before));
  if (at_first == test(At(after))) return at_first;
  while (after - before > 1) {
    const Wide middle = before + (after - before) / 2;
    (test(At(middle)) == at_first ? before : after) = middle;
  }
  return at_first ? source_ <= before : source_ >= after;
}

// Without rounding, the steps give a line. A rounding adds at most half the spacing of the floats
// at the larger end.
Interval FloatSteps::FloorOffsets(Wide first, Wide last, Wide slope) const {
  const double sources[] = {static_cast<double>(first), static_cast<double>(last)};
  double ideal[] = {sources[0], sources[1]};
  double actual[] = {sources[0], sources[1]};
  double size = std::max(std::fabs(sources[0]), std::fabs(sources[1]));
  double error = 0;
  double last_rounding = 0;
  // The source is a float already if it has few enough bits.
  int precision = std::max(std::ilogb(size + 1) + 1, 1);
  for (const Step& step : steps_) {
    for (const int end : {0, 1}) {
      ideal[end] = Unrounded(step, ideal[end]);
      actual[end] = RoundedTo(Unrounded(step, actual[end]), step.precision);
    }
    size = step.op == Op::kAdd ? size + std::fabs(step.operand) : std::fabs(Unrounded(step, size));
    const double larger = std::max({std::fabs(actual[0]), std::fabs(actual[1]), 0x1p-200});
    const bool is_exact = OnlyConverts(step) && step.precision >= precision;
    last_rounding = is_exact ? 0 : SpacingAt(larger, step.precision) / 2;
    error = std::fabs(Stretched(step, error)) + last_rounding;
    precision = step.precision;
  }
  error += size * 0x1p-45;  // For the doubles that this is worked out in.
  if (!(error < 0x1p100)) return {};
  const double above[] = {ideal[0] - static_cast<double>(slope) * sources[0],
                          ideal[1] - static_cast<double>(slope) * sources[1]};
  // No rounding takes a number past an integer that is a float.
  const bool holds_integers = size + error + 1 <= std::ldexp(1.0, precision);
  const double below = holds_integers ? error - last_rounding : error;
  return {static_cast<Wide>(std::floor(std::min(above[0], above[1]) - below)),
          static_cast<Wide>(std::floor(std::max(above[0], above[1]) + error))};
}

std::optional<FloatSteps::Line> FloatSteps::FloorLine() const {
  double true_slope = 1;
  int roundings = 0;
  bool stays_whole = true;
  for (const Step& step : steps_) {
    true_slope = Stretched(step, true_slope);
    // Integers that stay whole in an f32 are rounded only beyond any usual size.
    const bool is_half = step.precision < kF32Precision;
    roundings += OnlyConverts(step) && !is_half ? 0 : 1;
    stays_whole &= step.op != Op::kDivide && step.operand == std::floor(step.operand) && !is_half;
  }
  const double slope = std::nearbyint(true_slope);
  if (roundings < 2 || stays_whole || slope == 0 || std::fabs(slope) > 0x1p20 ||
      std::fabs(true_slope - slope) > 0x1p-8) {
    return std::nullopt;
  }
  const auto [first, last] = source_.range();
  const auto rise = static_cast<Wide>(slope);
  const auto offset_at = [&](Wide source) {
    return static_cast<Wide>(std::floor(At(source))) - rise * source;
  };
  const Wide offset = offset_at(first);
  Wide next = first;
  for (Wide length = last - first + 1, tried = 0; next <= last && tried < kMaxTriedSources;) {
    const Wide end = std::min(last, next + length - 1);
    if (FloorOffsets(next, end, rise).Within({offset, offset})) {
      next = end + 1;
      length *= 2;
    } else if (length > kShortestStretch) {
      length /= 2;
    } else {
      for (; next <= end; ++next, ++tried) {
        if (offset_at(next) != offset) return Line{rise, offset, next - 1};
      }
    }
  }
  return Line{rise, offset, next - 1};
}

}  // namespace shapeproof
