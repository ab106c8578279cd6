#include "solver/rewrite.h"

#include "solver/journal.h"
#include "solver/polynomial.h"

namespace shapeproof {
namespace {

Expr SumWithArgs(const ExprNode& node, const std::vector<Expr>& args) {
  Polynomial sum(node.constant);
  for (size_t i = 0; i < args.size(); ++i) {
    sum.AddMultiple(Polynomial(args[i]), {}, node.coefficients[i]);
  }
  const Expr result = Unjournaled([&] { return sum.Build(); });
  if (Journal* const journal = Journal::Current()) {
    std::vector<Expr> operands = {node.constant};
    for (size_t i = 0; i < args.size(); ++i) {
      operands.insert(operands.end(), {node.coefficients[i], args[i]});
    }
    journal->Add(ProofStep::Op::kLinear, std::move(operands), result);
  }
  return result;
}

Expr WithArgs(const ExprNode& node, const std::vector<Expr>& args) {
  switch (node.kind) {
    case ExprKind::kSum:
      return SumWithArgs(node, args);
    case ExprKind::kProduct: {
      Expr product = 1;
      for (const Expr& factor : args) product = product * factor;
      return product;
    }
    case ExprKind::kDiv:
      return args[0] / args[1];
    case ExprKind::kMod:
      return args[0] % args[1];
    case ExprKind::kMin:
      return Min(args[0], args[1]);
    case ExprKind::kMax:
      return Max(args[0], args[1]);
    case ExprKind::kSelect:
      return Select(Cond(args[0]), args[1], args[2]);
    case ExprKind::kNonNegative:
      return (args[0] >= 0).expr();
    case ExprKind::kZero:
      return (args[0] == 0).expr();
    case ExprKind::kNonZero:
      return (args[0] != 0).expr();
    case ExprKind::kAnd:
      return AllOf(std::vector<Cond>(args.begin(), args.end())).expr();
    case ExprKind::kOr:
      return AnyOf(std::vector<Cond>(args.begin(), args.end())).expr();
    default:
      return Expr(&node);
  }
}

}  // namespace

Expr Rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& replace,
             RewriteCache& done) {
  if (expr.node() == nullptr || expr.overflowed()) return expr;
  if (const auto found = done.find(expr.node()); found != done.end()) return found->second;
  std::vector<Expr> args;
  bool changed = false;
  for (const Expr& arg : expr.args()) {
    args.push_back(Rewrite(arg, replace, done));
    changed |= !args.back().Is(arg);
  }
  const Expr rebuilt = changed ? WithArgs(*expr.node(), args) : expr;
  const Expr result = rebuilt.constant() ? rebuilt : replace(rebuilt);
  return done[expr.node()] = result;
}

Expr Substitute(const Expr& expr, const ExprNode* symbol, const Expr& replacement) {
  RewriteCache done = {{symbol, replacement}};
  return Rewrite(expr, std::identity(), done);
}

}  // namespace shapeproof
