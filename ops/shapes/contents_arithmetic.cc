#include <algorithm>
#include <map>

#include "ops/shapes/axes.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/partial.h"

namespace shapeproof {
namespace {

using Binary = Expr (*)(const Expr&, const Expr&);

Expr Truth(const Cond& condition) { return Select(condition, 1, 0); }

Expr TruncatingMod(const Expr& a, const Expr& b) { return a - b * TruncatingDiv(a, b); }

// How the extremes of a result follow from its operands' bounds.
enum class Extremes : uint8_t {
  kUnknown,
  kRising,      // It never falls as either operand rises.
  kDifference,  // It rises with the first and falls with the second.
  kCorners,     // It is monotonic in each operand, in a direction that the other decides.
  kEquality,    // It is 1 where the operands are equal, and 0 elsewhere.
};

struct Operation {
  Binary apply;
  Extremes extremes = Extremes::kUnknown;
};

#define SP_BINARY(value) [](const Expr& a, const Expr& b) -> Expr { return value; }

const std::map<std::string, Operation>& Operations() {
  static const auto* const operations = new std::map<std::string, Operation>{
      {"Add", {SP_BINARY(a + b), Extremes::kRising}},
      {"Sub", {SP_BINARY(a - b), Extremes::kDifference}},
      {"Mul", {SP_BINARY(a * b), Extremes::kCorners}},
      {"Div", {TruncatingDiv, Extremes::kCorners}},
      {"Max", {Max, Extremes::kRising}},
      {"Min", {Min, Extremes::kRising}},
      {"And", {SP_BINARY(Truth(a != 0 && b != 0)), Extremes::kRising}},
      {"Or", {SP_BINARY(Truth(a != 0 || b != 0)), Extremes::kRising}},
      {"Xor", {SP_BINARY(Truth((a != 0 && b == 0) || (a == 0 && b != 0))), Extremes::kCorners}},
      {"Equal", {SP_BINARY(Truth(a == b)), Extremes::kEquality}},
      {"Greater", {SP_BINARY(Truth(a > b)), Extremes::kDifference}},
      {"GreaterOrEqual", {SP_BINARY(Truth(a >= b)), Extremes::kDifference}},
      {"Less", {SP_BINARY(Truth(a < b)), Extremes::kCorners}},
      {"LessOrEqual", {SP_BINARY(Truth(a <= b)), Extremes::kCorners}},
  };
  return *operations;
}

#undef SP_BINARY

// Whether every element of one meets every element of the other.
bool AllPairsOccur(const TensorInfo& a, const TensorInfo& b) {
  if (a.bounds().low.Is(a.bounds().high) || b.bounds().low.Is(b.bounds().high)) return true;
  const Exprs left = Align(*a.shape, std::ssize(*b.shape));
  const Exprs right = Align(*b.shape, std::ssize(*a.shape));
  return std::equal(left.begin(), left.end(), right.begin(),
                    [](const Expr& x, const Expr& y) { return x.Is(1) || y.Is(1); });
}

std::optional<Bounds> ResultBounds(const Operation& operation, const Bounds& a, const Bounds& b) {
  const Binary f = operation.apply;
  switch (operation.extremes) {
    case Extremes::kRising:
      return Bounds{f(a.low, b.low), f(a.high, b.high)};
    case Extremes::kDifference:
      return Bounds{f(a.low, b.high), f(a.high, b.low)};
    case Extremes::kCorners: {
      // A quotient is monotonic only on one side of a zero divisor.
      if (f == TruncatingDiv && b.low.range().low <= 0 && b.high.range().high >= 0) break;
      const Exprs at = {f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)};
      return Bounds{Min(Min(at[0], at[1]), Min(at[2], at[3])),
                    Max(Max(at[0], at[1]), Max(at[2], at[3]))};
    }
    case Extremes::kEquality:
      return Bounds{Truth(a.low == b.high && a.high == b.low),
                    Truth(a.low <= b.high && b.low <= a.high)};
    case Extremes::kUnknown:
      break;
  }
  return std::nullopt;
}

// For a trackable shape.
std::vector<Bounds> ExpandedBounds(const TensorInfo& x, const Exprs& shape) {
  return TensorInfo{x.dtype, shape, Expanded(x, shape)}.ElementBounds();
}

// Whether one element of an operand may be known better than the next.
bool IsUneven(const TensorInfo& x) {
  return !x.contents.each.empty() || (x.contents.elements && x.contents.elements->size() > 1);
}

std::vector<Bounds> CombineEach(const Operation& operation, const TensorInfo& a,
                                const TensorInfo& b, const Exprs& shape) {
  std::vector<Bounds> each = ExpandedBounds(a, shape);
  const std::vector<Bounds> right = ExpandedBounds(b, shape);
  for (size_t i = 0; i < each.size(); ++i) {
    if (IsKnown(each[i]) && IsKnown(right[i])) {
      each[i].low = each[i].high = operation.apply(each[i].low, right[i].low);
    } else {
      each[i] = ResultBounds(operation, each[i], right[i]).value_or(NoBounds());
    }
  }
  return each;
}

TensorInfo Combine(const Operation& operation, const TensorInfo& a, const TensorInfo& b) {
  TensorInfo result = {a.dtype, Broadcast(*a.shape, *b.shape)};
  const std::optional<Exprs> left = Expanded(a, *result.shape).elements;
  const std::optional<Exprs> right = Expanded(b, *result.shape).elements;
  if (left && right) {
    Exprs elements;
    for (size_t i = 0; i < left->size(); ++i) {
      elements.push_back(operation.apply((*left)[i], (*right)[i]));
    }
    result.contents = Contents::Of(std::move(elements));
  } else if ((result.contents.bounds = ResultBounds(operation, a.bounds(), b.bounds()))) {
    result.contents.bounds->attained =
        operation.extremes == Extremes::kEquality
            ? result.contents.bounds->low.Is(result.contents.bounds->high)
            : a.bounds().attained && b.bounds().attained && AllPairsOccur(a, b);
  }
  if (!(left && right) && (IsUneven(a) || IsUneven(b)) && result.TrackableShape()) {
    result.contents =
        WithElementBounds(std::move(result.contents), CombineEach(operation, a, b, *result.shape));
  }
  return result;
}

TensorInfo Scalar(int value) { return {DType::kI64, Exprs(), Contents::Of({value})}; }

Bounds ChosenBounds(const Bounds& choice, const Bounds& x, const Bounds& y) {
  if (IsKnown(choice)) {
    return {Select(choice.low != 0, x.low, y.low), Select(choice.low != 0, x.high, y.high)};
  }
  const Bounds either = {Min(x.low, y.low), Max(x.high, y.high)};
  const auto end = [&](Expr Bounds::*side) {
    return Select(choice.low == 1, x.*side, Select(choice.high == 0, y.*side, either.*side));
  };
  return {end(&Bounds::low), end(&Bounds::high)};
}

Contents Chosen(const TensorInfo& condition, const TensorInfo& x, const TensorInfo& y) {
  const Exprs shape = Broadcast(Broadcast(*condition.shape, *x.shape), *y.shape);
  const Bounds choice = condition.bounds();
  if (choice.low.Is(1)) return Expanded(x, shape);
  if (choice.high.Is(0)) return Expanded(y, shape);
  std::optional<Exprs> elements = Expanded(condition, shape).elements;
  const std::optional<Exprs> yes = Expanded(x, shape).elements;
  const std::optional<Exprs> no = Expanded(y, shape).elements;
  if (!elements || !yes || !no) {
    const Bounds all = ChosenBounds(choice, x.bounds(), y.bounds());
    std::vector<Bounds> each;
    if ((IsUneven(condition) || IsUneven(x) || IsUneven(y)) &&
        TensorInfo{x.dtype, shape}.TrackableShape()) {
      each = ExpandedBounds(condition, shape);
      const std::vector<Bounds> first = ExpandedBounds(x, shape), second = ExpandedBounds(y, shape);
      for (size_t i = 0; i < each.size(); ++i) each[i] = ChosenBounds(each[i], first[i], second[i]);
    }
    return WithElementBounds(Between(all.low, all.high), std::move(each));
  }
  for (size_t i = 0; i < elements->size(); ++i) {
    (*elements)[i] = Select((*elements)[i] != 0, (*yes)[i], (*no)[i]);
  }
  return Listed(*elements);
}

// The bits of numbers that are not negative.
Contents Bitwise(const std::string& op, const Bounds& a, const Bounds& b) {
  const bool a_positive = a.low.range().low >= 0;
  const bool b_positive = b.low.range().low >= 0;
  if (a_positive && b_positive) {
    return Between(0, op == "BitwiseAnd" ? Min(a.high, b.high) : a.high + b.high);
  }
  if (op != "BitwiseAnd" || (!a_positive && !b_positive)) return {};
  return Between(0, a_positive ? a.high : b.high);
}

}  // namespace

Contents IntegerStep(const std::string& op, const Tensors& inputs) {
  const TensorInfo& x = *inputs[0];
  const auto& operations = Operations();
  if (op == "Where") return Chosen(x, *inputs[1], *inputs[2]);
  if (op == "Neg") return Combine(operations.at("Sub"), Scalar(0), x).contents;
  if (op == "Not") return Combine(operations.at("Sub"), Scalar(1), x).contents;
  if (op == "Relu") return Combine(operations.at("Max"), Scalar(0), x).contents;
  if (op == "Sign") {
    return Combine(operations.at("Min"), Scalar(1), Combine(operations.at("Max"), Scalar(-1), x))
        .contents;
  }
  if (op.starts_with("Bitwise") && inputs.size() == 2) {
    return Bitwise(op, x.bounds(), inputs[1]->bounds());
  }
  if (op == "Abs") {
    const TensorInfo negated = Combine(operations.at("Sub"), Scalar(0), x);
    Contents contents = Combine(operations.at("Max"), x, negated).contents;
    if (contents.bounds) contents.bounds->low = Max(contents.bounds->low, 0);
    // x and -x are not independent, so a bound that pairs their ends need not occur.
    if (contents.bounds && !contents.elements) {
      contents.bounds->attained =
          x.bounds().attained && (x.bounds().low >= 0 || x.bounds().high <= 0).IsTrue();
    }
    return contents;
  }
  const auto operation = operations.find(op);
  if (operation == operations.end()) return {};
  TensorInfo result = x;
  for (size_t i = 1; i < inputs.size(); ++i)
    result = Combine(operation->second, result, *inputs[i]);
  return result.contents;
}

Contents Remainders(const Tensors& inputs, bool truncating) {
  if (!IsIntegral(inputs[0]->dtype)) return {};
  const Binary floor_mod = operator%;
  Contents contents =
      Combine({truncating ? TruncatingMod : floor_mod}, *inputs[0], *inputs[1]).contents;
  const Bounds divisor = inputs[1]->bounds();
  if (contents.elements || divisor.low.range().low < 0) return contents;
  const Bounds dividend = inputs[0]->bounds();
  return WithElementBounds(dividend.low.range().low >= 0
                               ? Between(0, Min(dividend.high, divisor.high - 1))
                               : Between(truncating ? 1 - divisor.high : 0, divisor.high - 1),
                           std::move(contents.each));
}

Contents IntegerCast(const TensorInfo& x, DType to) {
  if (to != DType::kBool || x.dtype == DType::kBool) {
    Contents contents = x.contents;
    contents.bounds = x.bounds();
    return contents;
  }
  const TensorInfo is_zero = Combine(Operations().at("Equal"), x, Scalar(0));
  return Combine(Operations().at("Sub"), Scalar(1), is_zero).contents;
}

}  // namespace shapeproof
