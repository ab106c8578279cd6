// What is tracked of f32 and f64 tensors: the exact elements of small ones, which is how sizes
// pass through floats, and the range of those that cannot hold a NaN.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "ops/shapes/axes.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

using Floats = std::vector<ExactFloat>;

// Runtimes approximate Exp and Log, each in its own way, and all far better than this.
constexpr double kApproximation = 1e-4;
// Each rounding multiplies the size of a formula.
constexpr int kMaxSymbolicSteps = 6;

struct FloatOperation {
  // A unary operation is handed its operand twice.
  ExactFloat (*exact)(const ExactFloat&, const ExactFloat&);
  // Monotonic in each operand, so long as a divisor keeps its sign.
  double (*number)(double, double);
};

#define SP_BOTH(exact, number)                                                       \
  {                                                                                  \
    [](const ExactFloat& a, [[maybe_unused]] const ExactFloat& b) { return exact; }, \
        [](double a, [[maybe_unused]] double b) { return number; }                   \
  }

const std::map<std::string, FloatOperation>& FloatOperations() {
  static const auto* const operations = new std::map<std::string, FloatOperation>{
      {"Add", SP_BOTH(a + b, a + b)},
      {"Sub", SP_BOTH(a + -b, a - b)},
      {"Mul", SP_BOTH(a * b, a * b)},
      {"Div", SP_BOTH(a / b, a / b)},
      {"Max", SP_BOTH(Larger(a, b), std::fmax(a, b))},
      {"Min", SP_BOTH(-Larger(-a, -b), std::fmin(a, b))},
      {"Neg", SP_BOTH(-a, -a)},
      {"Floor", SP_BOTH(ExactFloat::Whole(Floor(a), a.precision), std::floor(a))},
      {"Ceil", SP_BOTH(ExactFloat::Whole(Ceil(a), a.precision), std::ceil(a))},
      {"Round", SP_BOTH(ExactFloat::Whole(Nearest(a), a.precision), std::nearbyint(a))},
      {"Sqrt", {nullptr, [](double a, double) { return std::sqrt(a); }}},
      {"Exp", {nullptr, [](double a, double) { return std::exp(a); }}},
      {"Log", {nullptr, [](double a, double) { return std::log(a); }}},
  };
  return *operations;
}

#undef SP_BOTH

// Rounding never reorders two numbers, so the rounded ends bound the rounded elements.
template <typename Number>
std::optional<FloatRange> Rounded(Number low, Number high, DType dtype) {
  const double most = std::numeric_limits<float>::max();
  const FloatRange wide = {static_cast<double>(low), static_cast<double>(high)};
  if (!(wide.low >= -most && wide.high <= most && wide.low <= wide.high)) return std::nullopt;
  if (dtype == DType::kF64) return wide;
  // GCC 12 drops a pair of roundings to float and back when it vectorises them.
  const volatile auto single_low = static_cast<float>(low);
  const volatile auto single_high = static_cast<float>(high);
  return FloatRange{single_low, single_high};
}

std::optional<FloatRange> Spanning(const std::vector<double>& values) {
  const auto finite = [](double value) { return std::isfinite(value); };
  if (values.empty() || !std::all_of(values.begin(), values.end(), finite)) return std::nullopt;
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  return FloatRange{*low, *high};
}

std::optional<FloatRange> ResultRange(const std::string& op, const TensorInfo& x,
                                      const TensorInfo& y) {
  const std::optional<FloatRange> a = FloatRangeOf(x);
  const std::optional<FloatRange> b = FloatRangeOf(y);
  if (!a || !b || (op == "Div" && b->low <= 0 && b->high >= 0)) return std::nullopt;
  // Logarithms of subnormal numbers differ between runtimes.
  if (op == "Log" && a->low < std::numeric_limits<float>::min()) return std::nullopt;
  const auto f = FloatOperations().at(op).number;
  std::optional<FloatRange> range =
      Spanning({f(a->low, b->low), f(a->low, b->high), f(a->high, b->low), f(a->high, b->high)});
  if (!range) return std::nullopt;
  // Vector code may approximate a square root as well.
  if (FloatOperations().at(op).exact == nullptr) {
    range->low -= kApproximation * (1 + std::fabs(range->low));
    range->high += kApproximation * (1 + std::fabs(range->high));
  }
  return Rounded(range->low, range->high, x.dtype);
}

Contents Holding(std::optional<Floats> floats, const std::optional<FloatRange>& range) {
  Contents contents;
  const auto lost = [](const ExactFloat& x) { return x.numerator.overflowed(); };
  if (floats && std::none_of(floats->begin(), floats->end(), lost)) {
    contents.floats = std::make_shared<Floats>(*std::move(floats));
  }
  if (range) contents.chain = Chain::Start(range);
  return contents;
}

// The square roots of constants that are perfect squares, such as a count of patches.
std::optional<Floats> WholeRoots(const TensorInfo& x) {
  const std::optional<FloatRange> range = FloatRangeOf(x);
  const std::optional<Floats> floats = FloatsOf(x);
  if (!floats || !range || range->low != range->high || range->low < 0) return std::nullopt;
  const double root = std::floor(std::sqrt(range->low));
  if (root * root != range->low || root > 4096) return std::nullopt;
  return Floats(floats->size(), ExactFloat::Whole(static_cast<int>(root), PrecisionOf(x.dtype)));
}

std::optional<Floats> ResultFloats(const std::string& op, const TensorInfo& x, const TensorInfo& y,
                                   const Exprs& shape) {
  if (op == "Sqrt") return WholeRoots(x);
  const auto exact = FloatOperations().at(op).exact;
  const auto left = Expanded(x, shape).floats;
  const auto right = Expanded(y, shape).floats;
  if (exact == nullptr || !left || !right) return std::nullopt;
  Floats results;
  results.reserve(left->size());
  for (size_t i = 0; i < left->size(); ++i) results.push_back(exact((*left)[i], (*right)[i]));
  return results;
}

TensorInfo Combine(const std::string& op, const TensorInfo& x, const TensorInfo& y) {
  const Exprs shape = Broadcast(*x.shape, *y.shape);
  return {x.dtype, shape, Holding(ResultFloats(op, x, y, shape), ResultRange(op, x, y))};
}

Contents FromIntegers(const TensorInfo& x, DType to) {
  std::optional<Floats> floats;
  if (x.contents.elements) {
    floats.emplace();
    for (const Expr& element : *x.contents.elements)
      floats->push_back({element, 1, PrecisionOf(to)});
  }
  const Interval range =
      Intersect({x.bounds().low.range().low, x.bounds().high.range().high}, RangeOf(x.dtype));
  return Holding(std::move(floats), Rounded(range.low, range.high, to));
}

// Bounds on a float tensor in terms of the dims.
struct Ends {
  ExactFloat low;
  ExactFloat high;
};

// Few floats become integers, so this is worked out only then, from the steps that made x.
std::optional<Ends> EndsOf(const TensorInfo& x, int steps_left) {
  const std::optional<FloatRange> range = FloatRangeOf(x);
  const int precision = PrecisionOf(x.dtype);
  if (!range || steps_left == 0) return std::nullopt;
  const Chain* chain = x.contents.chain.get();
  if (chain == nullptr || chain->operands.empty()) {
    const std::optional<ExactFloat> low = ExactFloat::Of(range->low, precision);
    const std::optional<ExactFloat> high = ExactFloat::Of(range->high, precision);
    return low && high ? std::optional(Ends{*low, *high}) : std::nullopt;
  }
  const std::string& op = chain->op;
  const TensorInfo& first = chain->operands.front();
  const TensorInfo& last = chain->operands.back();
  if (op == "Cast" && IsIntegral(first.dtype)) {
    return Ends{{first.bounds().low, 1, precision}, {first.bounds().high, 1, precision}};
  }
  const auto operation = FloatOperations().find(op);
  if (operation == FloatOperations().end() || operation->second.exact == nullptr ||
      chain->operands.size() > 2) {
    return std::nullopt;
  }
  const std::optional<Ends> a = EndsOf(first, steps_left - 1);
  const std::optional<Ends> b = &first == &last ? a : EndsOf(last, steps_left - 1);
  if (!a || !b) return std::nullopt;
  const auto never_negative = [](const TensorInfo& operand) {
    const std::optional<FloatRange> known = FloatRangeOf(operand);
    return known && known->low >= 0;
  };
  if ((op == "Mul" || op == "Div") && !(never_negative(first) && never_negative(last))) {
    return std::nullopt;
  }
  const auto f = operation->second.exact;
  if (op == "Neg") return Ends{-a->high, -a->low};
  if (op == "Sub" || op == "Div") return Ends{f(a->low, b->high), f(a->high, b->low)};
  return Ends{f(a->low, b->low), f(a->high, b->high)};
}

// A float outside the integer type's range does not wrap: the result may be anything.
Contents ToIntegers(const TensorInfo& x, DType to) {
  const Interval any = RangeOf(to);
  const std::optional<FloatRange> range = FloatRangeOf(x);
  const bool fits = range && std::trunc(range->low) >= static_cast<double>(any.low) &&
                    std::trunc(range->high) < static_cast<double>(any.high + 1);
  if (const std::optional<Floats> floats = FloatsOf(x)) {
    Exprs elements(floats->size());
    std::transform(floats->begin(), floats->end(), elements.begin(), Truncated);
    const auto usable = [&](const Expr& e) {
      return !e.overflowed() && (fits || e.range().Within(any));
    };
    if (std::all_of(elements.begin(), elements.end(), usable)) return Listed(elements);
  }
  if (!fits) return {};
  const Expr least = static_cast<Wide>(range->low);
  const Expr most = static_cast<Wide>(range->high);
  const std::optional<Ends> ends = EndsOf(x, kMaxSymbolicSteps);
  if (!ends) return Between(least, most);
  const Expr low = Max(Truncated(ends->low), least);
  const Expr high = Min(Truncated(ends->high), most);
  return Between(low.overflowed() ? least : low, high.overflowed() ? most : high);
}

}  // namespace

std::optional<FloatRange> FloatRangeOf(const TensorInfo& x) {
  if (x.contents.chain) return x.contents.chain->range;
  const std::optional<std::vector<double>> values = StoredFloats(x);
  return values ? Spanning(*values) : std::nullopt;
}

Contents FloatStep(const std::string& op, const Tensors& inputs) {
  const TensorInfo& x = *inputs[0];
  if (PrecisionOf(x.dtype) == 0 || !FloatOperations().contains(op)) return {};
  if (inputs.size() == 1) return Combine(op, x, x).contents;
  TensorInfo result = x;
  for (size_t i = 1; i < inputs.size(); ++i) result = Combine(op, result, *inputs[i]);
  return result.contents;
}

Contents FloatsBetween(double low, double high, DType dtype) {
  return {.chain = Chain::Start(Rounded(low, high, dtype))};
}

Contents FloatCast(const TensorInfo& x, DType to) {
  if (IsIntegral(x.dtype)) return PrecisionOf(to) > 0 ? FromIntegers(x, to) : Contents();
  if (PrecisionOf(x.dtype) == 0) return {};
  // Narrower integers are rounded, not truncated.
  if (IsInteger(to) && BitWidth(to) >= 8) return ToIntegers(x, to);
  if (PrecisionOf(to) == 0) return {};
  std::optional<Floats> floats = FloatsOf(x);
  for (size_t i = 0; floats && i < floats->size(); ++i) {
    (*floats)[i] = WithPrecision((*floats)[i], PrecisionOf(to));
  }
  const std::optional<FloatRange> range = FloatRangeOf(x);
  return Holding(std::move(floats), range ? Rounded(range->low, range->high, to) : std::nullopt);
}

Contents MovedFloats(const Tensors& parts, const std::function<Contents(const Tensors&)>& move) {
  std::vector<double> ends;
  Floats table;
  std::vector<TensorInfo> positions;
  for (const TensorInfo* part : parts) {
    if (const std::optional<FloatRange> range = FloatRangeOf(*part)) {
      ends.insert(ends.end(), {range->low, range->high});
    }
    const std::optional<Floats> floats = FloatsOf(*part);
    if (!floats) continue;
    const int64_t first = std::ssize(table);
    table.insert(table.end(), floats->begin(), floats->end());
    positions.push_back({DType::kI64, part->shape, Listed(Count(first, std::ssize(table)))});
  }
  const auto range = ends.size() == 2 * parts.size() ? Spanning(ends) : std::nullopt;
  if (positions.size() != parts.size()) return Holding({}, range);
  Tensors stand_ins;
  stand_ins.reserve(positions.size());
  for (const TensorInfo& part : positions) stand_ins.push_back(&part);
  const std::optional<Exprs> moved = move(stand_ins).elements;
  if (!moved || std::ssize(*moved) > kMaxTrackedElements) return Holding({}, range);
  Floats floats;
  floats.reserve(moved->size());
  for (const Expr& at : *moved) floats.push_back(table[static_cast<size_t>(at.range().low)]);
  return Holding(std::move(floats), range);
}

}  // namespace shapeproof
