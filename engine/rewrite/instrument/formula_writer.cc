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

std::string FormulaWriter::Node(const char* op, std::vector<std::string> inputs,
                                std::vector<EditableAttribute> attributes) {
  std::string output = model_.NewValue();
  nodes_.push_back({op, std::move(inputs), {output}, output, std::move(attributes)});
  return output;
}

std::string FormulaWriter::Cast(const std::string& value, DType dtype) {
  return Node("Cast", {value}, {EditableAttribute::Int("to", static_cast<int>(dtype))});
}

std::string FormulaWriter::Joined(const std::vector<std::string>& tensors) {
  if (tensors.size() == 1) return tensors[0];
  return Node("Concat", tensors, {EditableAttribute::Int("axis", 0)});
}

std::string FormulaWriter::Sum(const std::string& tensor) {
  return Node("ReduceSum", {tensor}, {EditableAttribute::Int("keepdims", 0)});
}

std::string FormulaWriter::Less(const std::string& a, const std::string& b) {
  if (model_.opset() >= kOpsetWithWhere) return Node("Less", {a, b});
  return Node("Less", {Cast(a, kF64), Cast(b, kF64)});
}

std::string FormulaWriter::Choose(const std::string& flag, const std::string& yes,
                                  const std::string& no, DType dtype) {
  if (model_.opset() >= kOpsetWithWhere) return Node("Where", {flag, yes, no});
  return Node("Add", {Node("Mul", {Cast(flag, dtype), yes}),
                      Node("Mul", {Cast(Node("Not", {flag}), dtype), no})});
}

std::string FormulaWriter::Broken(const Cond& condition) {
  // In the normal form the negation is often the shorter, as `Less` needs no `Not`.
  const Expr negated = (!condition).expr();
  std::vector<std::string> flags = {negated.overflowed() ? Node("Not", {Truth(condition.expr())})
                                                         : Truth(negated)};
  AppendHugeDividends(condition.expr(), flags);
  std::string any = flags[0];
  for (size_t i = 1; i < flags.size(); ++i) any = Node("Or", {any, flags[i]});
  return any;
}

void FormulaWriter::AppendHugeDividends(const Expr& formula, std::vector<std::string>& flags) {
  if (MayHaveHugeDividend(formula)) flags.push_back(IsHuge(formula.args()[0]));
  for (const Expr& arg : formula.args()) AppendHugeDividends(arg, flags);
}

std::string FormulaWriter::IsHuge(const Expr& formula) {
  const std::string rough = Number(formula, kF64);
  return Node("Or", {Node("Less", {model_.Float(kHuge, kF64), rough}),
                     Node("Less", {rough, model_.Float(-kHuge, kF64)})});
}

std::string FormulaWriter::Saturated(const Expr& formula) {
  if (const std::optional<Wide> value = formula.constant()) {
    return model_.Int(static_cast<int64_t>(std::clamp<Wide>(*value, INT64_MIN, INT64_MAX)));
  }
  if (Fits(formula)) return Number(formula, kI64);
  const std::string negative = Node("Less", {Number(formula, kF64), model_.Float(0, kF64)});
  return Choose(IsHuge(formula), Choose(negative, model_.Int(-kHuge), model_.Int(kHuge), kI64),
                Number(formula, kI64), kI64);
}

std::string FormulaWriter::Truth(const Expr& condition) {
  if (condition.constant()) return model_.Bool(!condition.Is(0));
  const ExprNode& node = *condition.node();
  if (truths_.contains(&node)) return truths_[&node];
  if (node.kind != ExprKind::kAnd && node.kind != ExprKind::kOr) {
    return truths_[&node] = Compare(node);
  }
  std::string joined = Truth(node.args[0]);
  for (size_t i = 1; i < node.args.size(); ++i) {
    joined = Node(node.kind == ExprKind::kAnd ? "And" : "Or", {joined, Truth(node.args[i])});
  }
  return truths_[&node] = joined;
}

// The terms go to the side on which they are positive, which saves nodes and seldom overflows.
std::string FormulaWriter::Compare(const ExprNode& comparison) {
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
  const std::string equal = Node("Equal", {Saturated(left), Saturated(right)});
  return comparison.kind == ExprKind::kZero ? equal : Node("Not", {equal});
}

std::string FormulaWriter::TakesFirst(const ExprNode& choice) {
  if (choice.kind == ExprKind::kSelect) return Truth(choice.args[0]);
  const Expr& less = choice.args[choice.kind == ExprKind::kMin ? 0 : 1];
  const Expr& more = choice.args[choice.kind == ExprKind::kMin ? 1 : 0];
  const Expr gap = more - less;
  if ((Fits(less) && Fits(more)) || gap.overflowed()) return Less(Saturated(less), Saturated(more));
  return Less(model_.Int(0), Saturated(gap));
}

std::string FormulaWriter::Number(const Expr& formula, DType dtype) {
  if (const std::optional<Wide> value = formula.constant()) {
    return dtype == kI64 ? model_.Int(static_cast<int64_t>(*value))
                         : model_.Float(static_cast<double>(*value), dtype);
  }
  const ExprNode& node = *formula.node();
  Names& names = dtype == kI64 ? integers_ : doubles_;
  if (names.contains(&node)) return names[&node];
  const bool from_integer =
      dtype != kI64 && (Fits(formula) || IsDivision(formula) || node.kind == ExprKind::kSymbol);
  return names[&node] = from_integer ? Cast(Number(formula, kI64), dtype) : Compute(node, dtype);
}

std::string FormulaWriter::Compute(const ExprNode& node, DType dtype) {
  const std::vector<Expr>& args = node.args;
  const auto number = [&](const Expr& formula) { return Number(formula, dtype); };
  switch (node.kind) {
    case ExprKind::kSymbol:
      return read_(&node);
    case ExprKind::kSum: {
      std::string sum = node.constant != 0 || node.coefficients[0] < 0 ? number(node.constant) : "";
      for (size_t i = 0; i < args.size(); ++i) {
        const Wide factor = node.coefficients[i];
        std::string term = number(args[i]);
        if (Magnitude(factor) != 1) term = Node("Mul", {term, number(Magnitude(factor))});
        sum = sum.empty() ? term : Node(factor < 0 ? "Sub" : "Add", {sum, term});
      }
      return sum;
    }
    case ExprKind::kProduct: {
      std::string product = number(args[0]);
      for (size_t i = 1; i < args.size(); ++i) product = Node("Mul", {product, number(args[i])});
      return product;
    }
    case ExprKind::kDiv:
      return Quotient(args[0], args[1]);
    case ExprKind::kMod:
      return Node("Sub",
                  {number(args[0]), Node("Mul", {number(args[1]), Quotient(args[0], args[1])})});
    case ExprKind::kMin:
    case ExprKind::kMax:
    case ExprKind::kSelect:
      return Choose(TakesFirst(node), number(args[args.size() - 2]), number(args.back()), dtype);
    default:
      return Cast(Truth(Expr(&node)), dtype);
  }
}

// ONNX's Div rounds towards 0, and may crash on a divisor of 0. Ours rounds down, and gives 0.
std::string FormulaWriter::Quotient(const Expr& dividend, const Expr& divisor) {
  const std::string zero = model_.Int(0);
  std::string a = Number(dividend, kI64);
  if (!DividesExactly(dividend, divisor)) a = Choose(IsHuge(dividend), zero, a, kI64);
  std::string b = Saturated(divisor);
  // Whatever its range says, since inputs that the proof does not cover come this way too.
  const std::string by_zero = divisor.constant() ? "" : Node("Equal", {b, zero});
  if (!by_zero.empty()) b = Choose(by_zero, model_.Int(1), b, kI64);
  std::string quotient = Node("Div", {a, b});
  if (dividend.range().low < 0 || divisor.range().low < 0) {
    std::string rest = Node("Sub", {a, Node("Mul", {quotient, b})});
    if (divisor.range().low < 0)
      rest = Choose(Less(b, zero), Node("Sub", {zero, rest}), rest, kI64);
    quotient = Node("Sub", {quotient, Cast(Less(rest, zero), kI64)});
  }
  return divisor.range().Contains(0) ? Choose(by_zero, zero, quotient, kI64) : quotient;
}

}  // namespace shapeproof
