#include "solver/polynomial.h"

#include <algorithm>
#include <iterator>

namespace shapeproof {
namespace {

constexpr size_t kMaxTerms = 1024;
constexpr size_t kMaxDegree = 64;

bool ById(const ExprNode* a, const ExprNode* b) { return a->id < b->id; }

Polynomial::Monomial FactorsOf(const Expr& term) {
  if (term.kind() != ExprKind::kProduct) return {term.node()};
  Polynomial::Monomial factors;
  for (const Expr& factor : term.args()) factors.push_back(factor.node());
  return factors;
}

}  // namespace

bool Polynomial::Order::operator()(const Monomial& a, const Monomial& b) const {
  if (a.size() != b.size()) return a.size() > b.size();
  return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(), ById);
}

Polynomial::Polynomial(const Expr& expr) {
  if (expr.constant() || expr.overflowed()) {
    Add({}, expr.constant());
  } else if (expr.kind() == ExprKind::kSum) {
    const ExprNode& sum = *expr.node();
    for (size_t i = 0; i < sum.args.size(); ++i) Add(FactorsOf(sum.args[i]), sum.coefficients[i]);
    Add({}, sum.constant);
  } else {
    Add(FactorsOf(expr), 1);
  }
}

void Polynomial::Add(const Monomial& monomial, std::optional<Wide> coefficient) {
  const auto term = terms_.try_emplace(monomial, 0).first;
  const std::optional<Wide> sum = CheckedAdd(term->second, coefficient);
  overflowed_ |= !sum || terms_.size() > kMaxTerms || monomial.size() > kMaxDegree;
  term->second = sum.value_or(0);
  if (term->second == 0) terms_.erase(term);
}

void Polynomial::AddMultiple(const Polynomial& other, const Monomial& monomial, Wide coefficient) {
  overflowed_ |= other.overflowed_;
  for (const auto& [factors, factor] : other.terms_) {
    if (overflowed_) return;
    Monomial product;
    std::merge(factors.begin(), factors.end(), monomial.begin(), monomial.end(),
               std::back_inserter(product), ById);
    Add(product, CheckedMul(factor, coefficient));
  }
}

Expr Polynomial::Build() const {
  if (overflowed_) return Expr::Overflow();
  std::vector<Expr> args;
  std::vector<Wide> coefficients;
  std::optional<Wide> constant = 0;
  for (const auto& [monomial, coefficient] : terms_) {
    const std::vector<Expr> factors(monomial.begin(), monomial.end());
    const Expr term = factors.empty()       ? Expr(1)
                      : factors.size() == 1 ? factors[0]
                                            : ExprPool::Intern(ExprKind::kProduct, factors);
    if (term.constant()) {
      constant = CheckedAdd(constant, CheckedMul(term.constant(), coefficient));
    } else {
      args.push_back(term);
      coefficients.push_back(coefficient);
    }
  }
  if (args.empty() || !constant) return Expr::OrOverflow(constant);
  if (args.size() == 1 && coefficients[0] == 1 && *constant == 0) return args[0];
  return ExprPool::Intern(ExprKind::kSum, std::move(args), std::move(coefficients), *constant);
}

Affine::Affine(const Expr& expr) : core(expr) {
  if (expr.kind() != ExprKind::kSum) return;
  const ExprNode& sum = *expr.node();
  scale = 0;
  for (const Wide coefficient : sum.coefficients) scale = Gcd(scale, coefficient);
  if (sum.coefficients[0] < 0) scale = -scale;
  offset = sum.constant;
  Polynomial reduced;
  for (size_t i = 0; i < sum.args.size(); ++i) {
    reduced.Add(FactorsOf(sum.args[i]), sum.coefficients[i] / scale);
  }
  core = reduced.Build();
}

std::optional<Polynomial::Monomial> DivideMonomial(const Polynomial::Monomial& monomial,
                                                   const Polynomial::Monomial& divisor) {
  Polynomial::Monomial rest;
  std::set_difference(monomial.begin(), monomial.end(), divisor.begin(), divisor.end(),
                      std::back_inserter(rest), ById);
  if (rest.size() + divisor.size() != monomial.size()) return std::nullopt;
  return rest;
}

}  // namespace shapeproof
