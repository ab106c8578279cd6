#include "solver/evaluator.h"

#include <algorithm>

namespace shapeproof {
namespace {

Wide Apply(ExprKind kind, Wide a, Wide b) {
  switch (kind) {
    case ExprKind::kDiv:
      return FloorDiv(a, b);
    case ExprKind::kMod:
      return FloorMod(a, b);
    case ExprKind::kMin:
      return std::min(a, b);
    case ExprKind::kMax:
      return std::max(a, b);
    case ExprKind::kNonNegative:
      return a >= 0 ? 1 : 0;
    case ExprKind::kZero:
      return a == 0 ? 1 : 0;
    default:
      return a != 0 ? 1 : 0;
  }
}

}  // namespace

void Evaluator::Bind(const ExprNode* symbol, Wide value) {
  const auto id = static_cast<size_t>(symbol->id);
  if (id >= slots_.size()) slots_.resize(id + 1);
  slots_[id] = {value, epoch_};
}

std::optional<Wide> Evaluator::Value(const Expr& expr) {
  if (expr.node() == nullptr || expr.overflowed()) return expr.constant();
  const auto id = static_cast<size_t>(expr.node()->id);
  if (id < slots_.size() && slots_[id].epoch == epoch_) return slots_[id].value;
  const std::optional<Wide> value = Compute(*expr.node());
  if (value) Bind(expr.node(), *value);
  return value;
}

std::optional<Wide> Evaluator::Compute(const ExprNode& node) {
  switch (node.kind) {
    case ExprKind::kSymbol:
      return std::nullopt;
    case ExprKind::kSum: {
      std::optional<Wide> sum = node.constant;
      for (size_t i = 0; i < node.args.size(); ++i) {
        sum = CheckedAdd(sum, CheckedMul(Value(node.args[i]), node.coefficients[i]));
      }
      return sum;
    }
    case ExprKind::kProduct: {
      std::optional<Wide> product = 1;
      for (const Expr& factor : node.args) product = CheckedMul(product, Value(factor));
      return product;
    }
    case ExprKind::kSelect: {
      const std::optional<Wide> choice = Value(node.args[0]);
      return choice ? Value(node.args[*choice != 0 ? 1 : 2]) : std::nullopt;
    }
    case ExprKind::kAnd:
    case ExprKind::kOr: {
      const Wide neutral = node.kind == ExprKind::kAnd ? 1 : 0;
      for (const Expr& part : node.args) {
        if (const std::optional<Wide> truth = Value(part); truth != neutral) return truth;
      }
      return neutral;
    }
    default: {
      const std::optional<Wide> first = Value(node.args.front());
      const std::optional<Wide> last = Value(node.args.back());
      if (!first || !last) return std::nullopt;
      return Apply(node.kind, *first, *last);
    }
  }
}

}  // namespace shapeproof
