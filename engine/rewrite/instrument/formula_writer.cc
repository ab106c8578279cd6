#include "engine/rewrite/instrument/formula_writer.h"

#include <algorithm>

namespace shapeproof {
namespace {

using enum DType;

// Far enough inside int64 that the rounding of doubles does not matter.
constexpr int64_t kHuge = int64_t{1} << 62;
// From this opset on, there are Where and comparisons of integers.
constexpr int64_t kOpsetWithWhere = 9;

bool Fits(const Expr& formula) { return formula.range().Within({INT64_MIN, INT64_MAX}); }

// INT64_MIN / -1 would trap.
bool DividesExactly(const Expr& dividend, const Expr& divisor) {
  return Fits(dividend) && Fits(divisor) &&
         (dividend.range().low > INT64_MIN || !divisor.range().Contains(-1));
}

bool IsDivision(const Expr& formula) {
  return formula.kind() == ExprKind::kDiv || formula.kind() == ExprKind::kMod;
}

bool MayHaveHugeDividend(const Expr& formula) {
  const std::vector<Expr>& args = formula.args();
  return IsDivision(formula) && !DividesExactly(args[0], args[1]) &&
         !args[0].range().Within({-kHuge, kHuge});
}

}  // namespace

bool FormulaWriter::IsExact(const Expr& formula) {
  return !MayHaveHugeDividend(formula) &&
         std::all_of(formula.args().begin(), formula.args().end(), IsExact);
}

ValueId FormulaWriter::Cast(ValueId value, DType dtype) {
  return model_.Add("Cast", {value}, {{"to", static_cast<int64_t>(dtype)}});
}

ValueId FormulaWriter::Joined(const std::vector<ValueId>& tensors) {
  if (tensors.size() == 1) return tensors[0];
  return model_.Add("Concat", tensors, {{"axis", int64_t{0}}});
}

ValueId FormulaWriter::Sum(ValueId tensor) {
  return model_.Add("ReduceSum", {tensor}, {{"keepdims", int64_t{0}}});
}

ValueId FormulaWriter::Less(ValueId a, ValueId b) {
  if (model_.opset() >= kOpsetWithWhere) return model_.Add("Less", {a, b});
  return model_.Add("Less", {Cast(a, kF64), Cast(b, kF64)});
}

ValueId FormulaWriter::Choose(ValueId flag, ValueId yes, ValueId no, DType dtype) {
  if (model_.opset() >= kOpsetWithWhere) return model_.Add("Where", {flag, yes, no});
  return model_.Add("Add", {model_.Add("Mul", {Cast(flag, dtype), yes}),
                            model_.Add("Mul", {Cast(model_.Add("Not", {flag}), dtype), no})});
}

ValueId FormulaWriter::Broken(const Cond& condition) {
  // In the normal form the negation is often the shorter, as `Less` needs no `Not`.
  const Expr negated = (!condition).expr();
  std::vector<ValueId> flags = {negated.overflowed() ? model_.Add("Not", {Truth(condition.expr())})
                                                     : Truth(negated)};
  AppendHugeDividends(condition.expr(), flags);
  ValueId any = flags[0];
  for (size_t i = 1; i < flags.size(); ++i) any = model_.Add("Or", {any, flags[i]});
  return any;
}

void FormulaWriter::AppendHugeDividends(const Expr& formula, std::vector<ValueId>& flags) {
  if (MayHaveHugeDividend(formula)) flags.push_back(IsHuge(formula.args()[0]));
  for (const Expr& arg : formula.args()) AppendHugeDividends(arg, flags);
}

ValueId FormulaWriter::IsHuge(const Expr& formula) {
  const ValueId rough = Number(formula, kF64);
  return model_.Add("Or", {model_.Add("Less", {model_.Float(kHuge, kF64), rough}),
                           model_.Add("Less", {rough, model_.Float(-kHuge, kF64)})});
}

ValueId FormulaWriter::Saturated(const Expr& formula) {
  if (const std::optional<Wide> value = formula.constant()) {
    return model_.Int(static_cast<int64_t>(std::clamp<Wide>(*value, INT64_MIN, INT64_MAX)));
  }
  if (Fits(formula)) return Number(formula, kI64);
  const ValueId negative = model_.Add("Less", {Number(formula, kF64), model_.Float(0, kF64)});
  return Choose(IsHuge(formula), Choose(negative, model_.Int(-kHuge), model_.Int(kHuge), kI64),
                Number(formula, kI64), kI64);
}

ValueId FormulaWriter::Truth(const Expr& condition) {
  if (condition.constant()) return model_.Bool(!condition.Is(0));
  const ExprNode& node = *condition.node();
  if (truths_.contains(&node)) return truths_[&node];
  if (node.kind != ExprKind::kAnd && node.kind != ExprKind::kOr) {
    return truths_[&node] = Compare(node);
  }
  ValueId joined = Truth(node.args[0]);
  for (size_t i = 1; i < node.args.size(); ++i) {
    joined = model_.Add(node.kind == ExprKind::kAnd ? "And" : "Or", {joined, Truth(node.args[i])});
  }
  return truths_[&node] = joined;
}

// The terms go to the side on which they are positive, which saves nodes and seldom overflows.
ValueId FormulaWriter::Compare(const ExprNode& comparison) {
  const bool ordered = comparison.kind == ExprKind::kNonNegative;
  // It is compared with 0, by > or by ==.
  const Expr difference = comparison.args[0] + (ordered ? 1 : 0);
  Expr left = 0;
  Expr right = 0;
  if (difference.kind() == ExprKind::kSum) {
    const ExprNode& sum = *difference.node();
    for (size_t i = 0; i < sum.args.size(); ++i) {
      if (sum.coefficients[i] > 0) left = left + sum.args[i] * sum.coefficients[i];
    }
    if (left.Is(0)) left = sum.constant;
    right = left - difference;
  }
  if (difference.kind() != ExprKind::kSum || !Fits(left) || !Fits(right)) {
    left = comparison.args[0];
    right = ordered ? -1 : 0;
  }
  if (ordered) return Less(Saturated(right), Saturated(left));
  const ValueId equal = model_.Add("Equal", {Saturated(left), Saturated(right)});
  return comparison.kind == ExprKind::kZero ? equal : model_.Add("Not", {equal});
}

ValueId FormulaWriter::TakesFirst(const ExprNode& choice) {
  if (choice.kind == ExprKind::kSelect) return Truth(choice.args[0]);
  const Expr& less = choice.args[choice.kind == ExprKind::kMin ? 0 : 1];
  const Expr& more = choice.args[choice.kind == ExprKind::kMin ? 1 : 0];
  const Expr gap = more - less;
  if ((Fits(less) && Fits(more)) || gap.overflowed()) return Less(Saturated(less), Saturated(more));
  return Less(model_.Int(0), Saturated(gap));
}

ValueId FormulaWriter::Number(const Expr& formula, DType dtype) {
  if (const std::optional<Wide> value = formula.constant()) {
    return dtype == kI64 ? model_.Int(static_cast<int64_t>(*value))
                         : model_.Float(static_cast<double>(*value), dtype);
  }
  const ExprNode& node = *formula.node();
  Known& known = dtype == kI64 ? integers_ : doubles_;
  if (known.contains(&node)) return known[&node];
  const bool from_integer =
      dtype != kI64 && (Fits(formula) || IsDivision(formula) || node.kind == ExprKind::kSymbol);
  return known[&node] = from_integer ? Cast(Number(formula, kI64), dtype) : Compute(node, dtype);
}

ValueId FormulaWriter::Compute(const ExprNode& node, DType dtype) {
  const std::vector<Expr>& args = node.args;
  const auto number = [&](const Expr& formula) { return Number(formula, dtype); };
  switch (node.kind) {
    case ExprKind::kSymbol:
      return read_(&node);
    case ExprKind::kSum: {
      ValueId sum =
          node.constant != 0 || node.coefficients[0] < 0 ? number(node.constant) : kNoValue;
      for (size_t i = 0; i < args.size(); ++i) {
        const Wide factor = node.coefficients[i];
        ValueId term = number(args[i]);
        if (Magnitude(factor) != 1) term = model_.Add("Mul", {term, number(Magnitude(factor))});
        sum = sum == kNoValue ? term : model_.Add(factor < 0 ? "Sub" : "Add", {sum, term});
      }
      return sum;
    }
    case ExprKind::kProduct: {
      ValueId product = number(args[0]);
      for (size_t i = 1; i < args.size(); ++i)
        product = model_.Add("Mul", {product, number(args[i])});
      return product;
    }
    case ExprKind::kDiv:
      return Quotient(args[0], args[1]);
    case ExprKind::kMod:
      return model_.Add("Sub", {number(args[0]),
                                model_.Add("Mul", {number(args[1]), Quotient(args[0], args[1])})});
    case ExprKind::kMin:
    case ExprKind::kMax:
    case ExprKind::kSelect:
      return Choose(TakesFirst(node), number(args[args.size() - 2]), number(args.back()), dtype);
    default:
      return Cast(Truth(Expr(&node)), dtype);
  }
}

// ONNX's Div rounds towards 0, and may crash on a divisor of 0. Ours rounds down, and gives 0.
ValueId FormulaWriter::Quotient(const Expr& dividend, const Expr& divisor) {
  const ValueId zero = model_.Int(0);
  ValueId a = Number(dividend, kI64);
  if (!DividesExactly(dividend, divisor)) a = Choose(IsHuge(dividend), zero, a, kI64);
  ValueId b = Saturated(divisor);
  // Whatever its range says, since inputs that the proof does not cover come this way too.
  const ValueId by_zero = divisor.constant() ? kNoValue : model_.Add("Equal", {b, zero});
  if (by_zero != kNoValue) b = Choose(by_zero, model_.Int(1), b, kI64);
  ValueId quotient = model_.Add("Div", {a, b});
  if (dividend.range().low < 0 || divisor.range().low < 0) {
    ValueId rest = model_.Add("Sub", {a, model_.Add("Mul", {quotient, b})});
    if (divisor.range().low < 0)
      rest = Choose(Less(b, zero), model_.Add("Sub", {zero, rest}), rest, kI64);
    quotient = model_.Add("Sub", {quotient, Cast(Less(rest, zero), kI64)});
  }
  return divisor.range().Contains(0) ? Choose(by_zero, zero, quotient, kI64) : quotient;
}

}  // namespace shapeproof
