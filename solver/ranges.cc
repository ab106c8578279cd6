#include "solver/ranges.h"

#include <algorithm>

#include "solver/polynomial.h"

namespace shapeproof {
namespace {

// Relaxing a sum doubles the work for each min, max and select in it.
constexpr int kMaxRelaxedChoices = 5;
constexpr int64_t kMaxRelaxedSize = 200;
constexpr Interval kEither = {0, 1};

Interval Point(Wide value) { return {value, value}; }
Interval Negate(const Interval& truth) { return {1 - truth.high, 1 - truth.low}; }

Interval Least(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::min(a.high, b.high)};
}

Interval Greatest(const Interval& a, const Interval& b) {
  return {std::max(a.low, b.low), std::max(a.high, b.high)};
}

bool IsChoice(const Expr& expr) {
  const ExprKind kind = expr.kind();
  return kind == ExprKind::kMin || kind == ExprKind::kMax || kind == ExprKind::kSelect;
}

bool IsDivisionByConstant(const Expr& expr) {
  return expr.kind() == ExprKind::kDiv && expr.args()[1].constant();
}

int CountChoices(const Expr& expr) {
  int count = IsChoice(expr) ? 1 : 0;
  for (const Expr& arg : expr.args()) count += CountChoices(arg);
  return count;
}

Congruence Reduced(std::optional<Wide> modulus, std::optional<Wide> remainder) {
  if (!modulus || !remainder) return {};
  return {Magnitude(*modulus), FloorMod(*remainder, Magnitude(*modulus))};
}

Congruence operator+(const Congruence& a, const Congruence& b) {
  return Reduced(Gcd(a.modulus, b.modulus), CheckedAdd(a.remainder, b.remainder));
}

// (r + i*m) * (s + j*n) = r*s + i*m*s + j*n*r + i*j*m*n
Congruence operator*(const Congruence& a, const Congruence& b) {
  return Reduced(CheckedMul(a.modulus, b.modulus), CheckedMul(a.remainder, b.remainder)) +
         Reduced(CheckedMul(a.modulus, b.remainder), 0) +
         Reduced(CheckedMul(b.modulus, a.remainder), 0);
}

}  // namespace

void Ranges::Assume(const Cond& fact) {
  const Expr& expr = fact.expr();
  if (expr.node() == nullptr || expr.overflowed()) return;
  if (expr.kind() == ExprKind::kAnd) {
    for (const Expr& part : expr.args()) Assume(Cond(part));
  } else if (expr.kind() == ExprKind::kNonNegative) {
    Bound(expr.args()[0], {0, kInfinity});
  } else if (expr.kind() == ExprKind::kZero) {
    Bound(expr.args()[0], Point(0));
    LearnCongruences(expr.args()[0]);
  }
  bounds_[expr.node()] = Point(1);
  cache_.clear();
}

void Ranges::Bound(const Expr& expr, Interval interval) {
  // Comparisons in normal form have a scale of 1 or -1.
  const Affine affine(expr);
  if (Magnitude(affine.scale) != 1 || affine.core.node() == nullptr) return;
  Interval& known = bounds_[affine.core.node()];
  known = Intersect(known, (interval + Point(-affine.offset)) * Point(affine.scale));
}

// In h - 16 * (h / 16) == 0, h is congruent to whatever the other terms are.
void Ranges::LearnCongruences(const Expr& zero) {
  if (zero.kind() != ExprKind::kSum) return;
  for (size_t i = 0; i < zero.args().size(); ++i) {
    const Wide sign = zero.node()->coefficients[i];
    if (Magnitude(sign) != 1) continue;
    const Expr& term = zero.args()[i];
    const Congruence learned = CongruenceOf(term - zero * sign);
    if (learned.modulus > congruences_[term.node()].modulus) congruences_[term.node()] = learned;
  }
}

Interval Ranges::Of(const Expr& expr) {
  if (expr.node() == nullptr || expr.overflowed() || bounds_.empty()) return expr.range();
  if (const auto cached = cache_.find(expr.node()); cached != cache_.end()) return cached->second;
  Interval range = Intersect(expr.range(), Derive(*expr.node()));
  const Affine affine(expr);
  if (const auto fact = bounds_.find(affine.core.node()); fact != bounds_.end()) {
    range = Intersect(range, fact->second * Point(affine.scale) + Point(affine.offset));
  }
  // Facts that contradict each other are for the caller to find, not a licence to prove things.
  if (range.IsEmpty()) range = expr.range();
  return cache_[expr.node()] = range;
}

Congruence Ranges::CongruenceOf(const Expr& expr) {
  if (const std::optional<Wide> value = expr.constant()) return {0, *value};
  Congruence derived;
  if (expr.kind() == ExprKind::kSum) {
    derived = {0, expr.node()->constant};
    for (size_t i = 0; i < expr.args().size(); ++i) {
      derived =
          derived + CongruenceOf(expr.args()[i]) * Congruence{0, expr.node()->coefficients[i]};
    }
  } else if (expr.kind() == ExprKind::kProduct) {
    derived = {0, 1};
    for (const Expr& factor : expr.args()) derived = derived * CongruenceOf(factor);
  } else if (IsDivisionByConstant(expr)) {
    const Wide divisor = expr.args()[1].range().low;
    const Congruence dividend = CongruenceOf(expr.args()[0]);
    if (dividend.modulus % divisor == 0) {
      derived = {dividend.modulus / divisor, FloorDiv(dividend.remainder, divisor)};
    }
  }
  const auto fact = congruences_.find(expr.node());
  const bool finer = fact != congruences_.end() && fact->second.modulus > derived.modulus;
  return finer && derived.modulus != 0 ? fact->second : derived;
}

Interval Ranges::Derive(const ExprNode& node) {
  const auto arg = [&](int index) { return Of(node.args[index]); };
  switch (node.kind) {
    case ExprKind::kSum:
      return DeriveSum(node);
    case ExprKind::kProduct: {
      Interval product = Point(1);
      for (const Expr& factor : node.args) product = product * Of(factor);
      return product;
    }
    case ExprKind::kDiv:
      return FloorDiv(arg(0), arg(1));
    case ExprKind::kMod:
      if (arg(1).low <= 0) return Hull(Hull(arg(0), arg(1)), Point(0));
      return {0, std::min((arg(1) + Point(-1)).high, arg(0).low >= 0 ? arg(0).high : kInfinity)};
    case ExprKind::kMin:
      return Least(arg(0), arg(1));
    case ExprKind::kMax:
      return Greatest(arg(0), arg(1));
    case ExprKind::kSelect:
      return arg(0).IsPoint() ? arg(arg(0).low == 1 ? 1 : 2) : Hull(arg(1), arg(2));
    case ExprKind::kNonNegative:
      return {arg(0).low >= 0 ? 1 : 0, arg(0).high >= 0 ? 1 : 0};
    case ExprKind::kZero:
      return DeriveZero(node.args[0]);
    case ExprKind::kNonZero:
      return Negate(DeriveZero(node.args[0]));
    case ExprKind::kAnd:
    case ExprKind::kOr: {
      const auto combine = node.kind == ExprKind::kAnd ? Least : Greatest;
      Interval truth = arg(0);
      for (const Expr& part : node.args) truth = combine(truth, Of(part));
      return truth;
    }
    default:
      return node.range;
  }
}

Interval Ranges::DeriveZero(const Expr& operand) {
  const Interval range = Of(operand);
  if (!range.Contains(0) || CongruenceOf(operand).remainder != 0) return Point(0);
  return range.IsPoint() ? Point(1) : kEither;
}

Interval Ranges::DeriveSum(const ExprNode& sum) {
  Interval total = Point(sum.constant);
  for (size_t i = 0; i < sum.args.size(); ++i) {
    total = total + Of(sum.args[i]) * Point(sum.coefficients[i]);
  }
  if (sum.args.size() == 1 || sum.tree_size > kMaxRelaxedSize) return total;
  const Interval tighter = Intersect(total, Relax(sum));
  return tighter.IsEmpty() ? total : tighter;
}

// Term by term, h - 7 * (h / 7) and s - min(s, 512) look unbounded. Opening up the newest division
// or choice lets the terms cancel. What replaces it is older, so this ends.
Interval Ranges::Relax(const ExprNode& sum) {
  Expr term;
  Wide factor = 0;
  for (size_t i = 0; i < sum.args.size(); ++i) {
    const Expr& arg = sum.args[i];
    if ((IsChoice(arg) || IsDivisionByConstant(arg)) && (factor == 0 || ComesBefore(term, arg))) {
      term = arg;
      factor = sum.coefficients[i];
    }
  }
  if (factor == 0 || CountChoices(Expr(&sum)) > kMaxRelaxedChoices) return {};
  const Expr rest = Expr(&sum) - term * factor;
  const std::vector<Expr>& parts = term.args();
  const auto with = [&](const Expr& value) { return Of(rest + value * factor); };
  if (term.kind() == ExprKind::kDiv) {
    // c * (rest + k * (a / c)) = c * rest + k * a - k * (a % c)
    const Interval divisor = parts[1].range();
    const Interval scaled =
        Of(rest * parts[1] + parts[0] * factor) + Remainder(parts[0], divisor.low) * Point(-factor);
    return FloorDiv(scaled + Interval{divisor.low - 1, 0}, divisor);
  }
  if (term.kind() == ExprKind::kSelect) return Hull(with(parts[1]), with(parts[2]));
  const bool least = (term.kind() == ExprKind::kMin) == (factor > 0);
  return (least ? Least : Greatest)(with(parts[0]), with(parts[1]));
}

Interval Ranges::Remainder(const Expr& dividend, Wide divisor) {
  const Congruence known = CongruenceOf(dividend);
  const Wide step = Gcd(known.modulus, divisor);
  const Wide least = FloorMod(known.remainder, step);
  return {least, divisor - step + least};
}

}  // namespace shapeproof
