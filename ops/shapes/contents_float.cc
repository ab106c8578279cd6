// What is tracked of float tensors: the exact elements of small ones, which is how sizes
// pass through floats, and the range of those that cannot hold a NaN.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "ops/shapes/axes.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/exact_float.h"
#include "ops/shapes/partial.h"

namespace shapeproof {
namespace {

// Runtimes approximate Exp and Log, each in its own way, and all far better than this.
constexpr double kApproximation = 1e-4;
// Each rounding multiplies the size of a formula.
constexpr int kMaxSymbolicSteps = 6;

constexpr double kLargestHalf = 65504;

// A unary operation is handed its operand twice.
using ExactOperation = ExactFloat (*)(const ExactFloat&, const ExactFloat&);

// For an integer that x was rounded to.
ExactFloat WholeFloat(const Expr& value, const ExactFloat& x) {
  return {value, 1, x.precision, true, x.infinite};
}

struct FloatOperation {
  ExactOperation exact;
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
      {"Floor", SP_BOTH(WholeFloat(Floor(a), a), std::floor(a))},
      {"Ceil", SP_BOTH(WholeFloat(Ceil(a), a), std::ceil(a))},
      {"Round", SP_BOTH(WholeFloat(Nearest(a), a), std::nearbyint(a))},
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
  if (!IsHalf(dtype)) return FloatRange{single_low, single_high};
  // A runtime may keep a half in f32, so the range covers both.
  const auto half = [&](double value) { return RoundedTo(value, PrecisionOf(dtype)); };
  const FloatRange both = {std::min<double>({single_low, half(single_low), half(wide.low)}),
                           std::max<double>({single_high, half(single_high), half(wide.high)})};
  const double largest = dtype == DType::kF16 ? kLargestHalf : most;
  return both.low >= -largest && both.high <= largest ? std::optional(both) : std::nullopt;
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

Contents Holding(std::optional<ExactFloats> floats, const std::optional<FloatRange>& range) {
  Contents contents;
  if (floats && std::ranges::any_of(*floats, &ExactFloat::is_known)) {
    contents.floats = std::make_shared<ExactFloats>(*std::move(floats));
  }
  if (range) contents.chain = Chain::Start(range);
  return contents;
}

bool IsHalfFloat(const ExactFloat& x) { return x.precision < kF32Precision; }
bool DependsOnHalves(const ExactFloat& x) { return IsHalfFloat(x) || x.in_f32 != nullptr; }

ExactFloat InF32(const ExactFloat& x) {
  if (x.in_f32) return *x.in_f32;
  return IsHalfFloat(x) ? WithPrecision(x, kF32Precision) : x;
}

// Notes what x is where halves are kept in f32.
ExactFloat WithValueInF32(ExactFloat x, ExactFloat in_f32, bool computes_halves) {
  const ExactFloat a = Settled(x), b = Settled(in_f32);
  const bool same = a.numerator.Is(b.numerator) && !a.numerator.overflowed() &&
                    a.denominator == b.denominator && a.infinite.Is(b.infinite);
  in_f32.in_f32 = nullptr;
  x.in_f32 = same ? nullptr : std::make_shared<ExactFloat>(std::move(in_f32));
  x.computes_halves = computes_halves;
  return x;
}

ExactFloat Applied(ExactOperation operation, const ExactFloat& a, const ExactFloat& b) {
  if (!DependsOnHalves(a) && !DependsOnHalves(b)) return operation(a, b);
  return WithValueInF32(operation(a, b), operation(InF32(a), InF32(b)), true);
}

ExactFloat CastInteger(const Expr& value, DType to) {
  ExactFloat result = ExactFloat::OfInteger(value, PrecisionOf(to));
  if (!IsHalf(to)) return result;
  return WithValueInF32(std::move(result), ExactFloat::OfInteger(value, kF32Precision), false);
}

ExactFloat CastFloat(const ExactFloat& x, DType to) {
  ExactFloat result = WithPrecision(x, PrecisionOf(to));
  // With no arithmetic in between, a cast to a half and back does round.
  const bool differs = x.in_f32 && (x.computes_halves || PrecisionOf(to) == x.precision);
  if (!differs && !IsHalf(to)) return result;
  const int precision = std::max(PrecisionOf(to), kF32Precision);
  return WithValueInF32(std::move(result), WithPrecision(differs ? *x.in_f32 : x, precision),
                        x.computes_halves);
}

std::shared_ptr<const ExactFloats> ExpandedFloats(const TensorInfo& x, const Exprs& shape) {
  if (!x.contents.floats && x.stored == nullptr) return nullptr;
  return Expanded({x.dtype, x.shape, {.floats = x.contents.floats}, x.stored}, shape).floats;
}

std::optional<ExactFloats> ResultFloats(const std::string& op, const TensorInfo& x,
                                        const TensorInfo& y, const Exprs& shape) {
  const ExactOperation exact = FloatOperations().at(op).exact;
  if (exact == nullptr) return std::nullopt;
  const auto left = ExpandedFloats(x, shape);
  const auto right = left ? ExpandedFloats(y, shape) : nullptr;
  if (!right) return std::nullopt;
  ExactFloats results;
  results.reserve(left->size());
  for (size_t i = 0; i < left->size(); ++i) {
    results.push_back(Applied(exact, (*left)[i], (*right)[i]));
  }
  return results;
}

TensorInfo Combine(const std::string& op, const TensorInfo& x, const TensorInfo& y) {
  const Exprs shape = Broadcast(*x.shape, *y.shape);
  return {x.dtype, shape, Holding(ResultFloats(op, x, y, shape), ResultRange(op, x, y))};
}

bool IsComparison(const std::string& op) {
  return op == "Equal" || op.starts_with("Less") || op.starts_with("Greater");
}

Cond Compares(const std::string& op, const ExactFloat& a, const ExactFloat& b) {
  if (op == "Equal") return IsEqual(a, b);
  const bool strict = !op.ends_with("OrEqual");
  const Cond order = op.starts_with("Less") == strict ? IsLess(a, b) : IsLess(b, a);
  return strict ? order : !order;
}

Contents ComparisonOfFloats(const std::string& op, const TensorInfo& x, const TensorInfo& y) {
  const Exprs shape = Broadcast(*x.shape, *y.shape);
  const auto left = ExpandedFloats(x, shape);
  const auto right = left ? ExpandedFloats(y, shape) : nullptr;
  if (!right) return {};
  std::vector<Bounds> each;
  for (size_t i = 0; i < left->size(); ++i) {
    const ExactFloat &a = (*left)[i], &b = (*right)[i];
    // Runtimes also compare halves in f32, with or without the rounding that made them.
    const Cond holds = Compares(op, a, b);
    const Cond other = a.in_f32 || b.in_f32 ? Compares(op, InF32(a), InF32(b)) : holds;
    each.push_back({Select(holds && other, 1, 0), Select(holds || other, 1, 0)});
  }
  return WithElementBounds(Between(0, 1), std::move(each));
}

Contents ChosenFloats(const TensorInfo& condition, const TensorInfo& x, const TensorInfo& y) {
  const std::optional<FloatRange> a = FloatRangeOf(x), b = FloatRangeOf(y);
  const auto range = a && b ? Spanning({a->low, a->high, b->low, b->high}) : std::nullopt;
  const Exprs shape = Broadcast(Broadcast(*condition.shape, *x.shape), *y.shape);
  const std::optional<Exprs> choices = Expanded(condition, shape).elements;
  if (!choices) return Holding({}, range);
  const auto yes = ExpandedFloats(x, shape), no = ExpandedFloats(y, shape);
  const ExactFloat unknown = ExactFloat::Unknown(PrecisionOf(x.dtype));
  ExactFloats floats;
  for (size_t i = 0; i < choices->size(); ++i) {
    const Cond taken = (*choices)[i] != 0;
    const ExactFloat &first = yes ? (*yes)[i] : unknown, &second = no ? (*no)[i] : unknown;
    floats.push_back(Select(taken, first, second));
    if (!first.in_f32 && !second.in_f32) continue;
    floats.back() = WithValueInF32(floats.back(), Select(taken, InF32(first), InF32(second)), true);
  }
  return Holding(std::move(floats), range);
}

Contents FromIntegers(const TensorInfo& x, DType to) {
  std::optional<ExactFloats> floats;
  if (x.contents.elements) {
    floats.emplace();
    for (const Expr& element : *x.contents.elements) floats->push_back(CastInteger(element, to));
  } else if (!x.contents.each.empty()) {
    floats.emplace();
    for (const Bounds& element : x.contents.each) {
      floats->push_back(CastInteger(IsKnown(element) ? element.low : Expr::Overflow(), to));
    }
  }
  const Interval range =
      Intersect({x.bounds().low.range().low, x.bounds().high.range().high}, RangeOf(x.dtype));
  return Holding(std::move(floats), Rounded(range.low, range.high, to));
}

// Bounds on a float tensor in terms of the dims. No element is NaN.
struct Ends {
  bool IsPoint() const {
    return low.numerator.Is(high.numerator) && !low.numerator.overflowed() &&
           low.denominator == high.denominator && low.infinite.Is(high.infinite) &&
           (!low.in_f32 || attained);
  }
  bool IsFinite() const { return low.infinite.Is(0) && high.infinite.Is(0); }

  ExactFloat low;
  ExactFloat high;
  bool attained = false;
};

std::optional<Ends> EndsOf(const TensorInfo& x, int steps_left);

std::optional<Ends> EndsOfRange(const TensorInfo& x) {
  const std::optional<FloatRange> range = FloatRangeOf(x);
  const int precision = PrecisionOf(x.dtype);
  if (!range || precision == 0) return std::nullopt;
  // The range of a half may end at a number that only an f32 holds, so it is rounded outwards.
  const auto end = [&](double value, double outwards) {
    const double past = value + outwards * (std::ldexp(std::fabs(value), 1 - precision) + 0x1p-24);
    const bool is_held = RoundedTo(value, precision) == value;
    return ExactFloat::Of(is_held ? value : RoundedTo(past, precision), precision);
  };
  const std::optional<ExactFloat> low = end(range->low, -1), high = end(range->high, 1);
  if (!low || !high) return std::nullopt;
  return Ends{*low, *high, NumberOf(*low) == NumberOf(*high)};
}

std::optional<Ends> EndsAfterCast(const TensorInfo& x, DType to, int steps_left) {
  if (IsIntegral(x.dtype)) {
    const Bounds bounds = x.bounds();
    return Ends{CastInteger(bounds.low, to), CastInteger(bounds.high, to), bounds.attained};
  }
  const std::optional<Ends> ends = EndsOf(x, steps_left);
  if (!ends) return std::nullopt;
  return Ends{CastFloat(ends->low, to), CastFloat(ends->high, to), ends->attained};
}

std::optional<Ends> EndsAfterStep(const Chain& chain, int steps_left) {
  const std::string& op = chain.op;
  const auto operation = FloatOperations().find(op);
  if (operation == FloatOperations().end() || operation->second.exact == nullptr ||
      chain.operands.size() > 2) {
    return std::nullopt;
  }
  const TensorInfo& first = chain.operands.front();
  const TensorInfo& last = chain.operands.back();
  const bool unary = &first == &last;
  const std::optional<Ends> a = EndsOf(first, steps_left);
  const std::optional<Ends> b = unary || !a ? a : EndsOf(last, steps_left);
  if (!a || !b) return std::nullopt;
  const auto never_negative = [](const TensorInfo& operand, const Ends& ends) {
    const std::optional<FloatRange> known = FloatRangeOf(operand);
    return known ? known->low >= 0 : IsLess(ends.low, {0, 1, ends.low.precision, true}).IsFalse();
  };
  if ((op == "Mul" || op == "Div") && !(never_negative(first, *a) && never_negative(last, *b))) {
    return std::nullopt;
  }
  // Otherwise an infinity may meet a 0, or another infinity, away from the ends.
  const bool one_varies = unary || a->IsPoint() || b->IsPoint();
  if (!one_varies && !(a->IsFinite() && b->IsFinite())) return std::nullopt;
  const auto f = [&](const ExactFloat& x, const ExactFloat& y) {
    return Applied(operation->second.exact, x, y);
  };
  const bool attained = one_varies && a->attained && b->attained;
  if (op == "Neg") return Ends{f(a->high, a->high), f(a->low, a->low), attained};
  if (op == "Sub" || op == "Div") return Ends{f(a->low, b->high), f(a->high, b->low), attained};
  return Ends{f(a->low, b->low), f(a->high, b->high), attained};
}

// Few floats become integers, so this is worked out only then, from the steps that made x.
std::optional<Ends> EndsOf(const TensorInfo& x, int steps_left) {
  const Chain* chain = x.contents.chain.get();
  if (steps_left == 0 || PrecisionOf(x.dtype) == 0) return std::nullopt;
  if (chain == nullptr || (chain->operands.empty() && !chain->moved)) return EndsOfRange(x);
  std::optional<Ends> ends = chain->moved ? EndsOf(*chain->moved, steps_left)
                             : chain->op == "Cast"
                                 ? EndsAfterCast(chain->operands[0], x.dtype, steps_left - 1)
                                 : EndsAfterStep(*chain, steps_left - 1);
  if (!ends || !ends->low.is_known() || !ends->high.is_known()) return EndsOfRange(x);
  if (chain->moved && !chain->moved_all) ends->attained &= ends->IsPoint();
  return ends;
}

// A float outside the integer type's range does not wrap: the result may be anything, which gives
// no bounds. Only for the infinities of f16 is it taken to saturate, as it does in the kernels.
Bounds CastToInteger(const ExactFloat& x, DType to, bool fits) {
  const Interval any = RangeOf(to);
  Bounds whole = TruncatedBounds(x);
  if (!x.infinite.Is(0) && to != DType::kI32 && to != DType::kI64) return NoBounds();
  for (Expr* end : {&whole.low, &whole.high}) {
    if (end->overflowed() || !(fits || end->range().Within(any))) return NoBounds();
    *end = Select(x.infinite > 0, any.high, Select(x.infinite < 0, any.low, *end));
  }
  return whole;
}

// `span` is from the range of x, if that fits the dtype.
Contents IntegerBounds(const TensorInfo& x, DType to, const std::optional<Interval>& span) {
  const std::optional<Ends> ends = EndsOf(x, kMaxSymbolicSteps);
  const auto end = [&](ExactFloat Ends::*side) {
    if (!ends) return NoBounds();
    const ExactFloat& value = (*ends).*side;
    const bool in_f32 = x.contents.chain && x.contents.chain->in_f32;
    return CastToInteger(in_f32 ? InF32(value) : value, to, span.has_value());
  };
  const Bounds first = end(&Ends::low), last = end(&Ends::high);
  const Expr &low = first.low, &high = last.high;
  if (IsKnown(first) && IsKnown(last) && ends->attained) return Contents::Within({low, high, true});
  if (!span && !low.overflowed() && !high.overflowed()) return Between(low, high);
  if (!span) return {};
  const Expr least = Max(low, span->low), most = Min(high, span->high);
  return Between(least.overflowed() ? span->low : least, most.overflowed() ? span->high : most);
}

Contents ToIntegers(const TensorInfo& x, DType to) {
  const Interval any = RangeOf(to);
  const std::optional<FloatRange> range = FloatRangeOf(x);
  std::optional<Interval> span;
  if (range && std::trunc(range->low) >= static_cast<double>(any.low) &&
      std::trunc(range->high) < static_cast<double>(any.high + 1)) {
    span = {static_cast<Wide>(range->low), static_cast<Wide>(range->high)};
  }
  std::vector<Bounds> each;
  for (const ExactFloat& element : SomeFloatsOf(x).value_or(ExactFloats())) {
    each.push_back(CastToInteger(element, to, span.has_value()));
  }
  const auto is_lost = [](const Bounds& element) { return element.low.overflowed(); };
  const bool needs_bounds = each.empty() || std::ranges::any_of(each, is_lost);
  Contents contents = needs_bounds ? IntegerBounds(x, to, span) : Contents();
  return WithElementBounds(std::move(contents), std::move(each));
}

}  // namespace

std::optional<FloatRange> FloatRangeOf(const TensorInfo& x) {
  if (x.contents.chain) return x.contents.chain->range;
  const std::optional<std::vector<double>> values = StoredFloats(x);
  return values ? Spanning(*values) : std::nullopt;
}

Contents FloatStep(const std::string& op, const Tensors& inputs) {
  const TensorInfo& x = *inputs[0];
  if (PrecisionOf(inputs.back()->dtype) == 0) return {};
  if (op == "Where") return ChosenFloats(x, *inputs[1], *inputs[2]);
  if (IsComparison(op)) return ComparisonOfFloats(op, x, *inputs[1]);
  if (!FloatOperations().contains(op)) return {};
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
  std::optional<ExactFloats> floats = SomeFloatsOf(x);
  for (size_t i = 0; floats && i < floats->size(); ++i) (*floats)[i] = CastFloat((*floats)[i], to);
  const std::optional<FloatRange> range = FloatRangeOf(x);
  return Holding(std::move(floats), range ? Rounded(range->low, range->high, to) : std::nullopt);
}

std::optional<Contents> ComputedInF32(const TensorInfo& x) {
  const auto& [floats, chain] = std::tie(x.contents.floats, x.contents.chain);
  const auto differs = [](const ExactFloat& one) { return one.in_f32 && one.computes_halves; };
  if (IsIntegral(x.dtype) ||
      !(floats ? std::ranges::any_of(*floats, differs) : chain && chain->computes_halves)) {
    return std::nullopt;
  }
  Contents contents;
  if (floats) {
    auto wide = std::make_shared<ExactFloats>(*floats);
    std::ranges::transform(*wide, wide->begin(), InF32);
    contents.floats = std::move(wide);
  }
  if (chain) {
    auto marked = std::make_shared<Chain>(*chain);
    marked->in_f32 = true;
    contents.chain = std::move(marked);
  }
  return contents;
}

}  // namespace shapeproof
