#pragma once

#include <map>
#include <vector>

#include "solver/expr.h"

namespace shapeproof {

// An expression opened up as a sum of products, which is how the normal form is worked on.
class Polynomial {
 public:
  // Factors in id order, with repeats. The empty monomial is 1.
  using Monomial = std::vector<const ExprNode*>;
  // Higher degrees first, then by id. Multiplication keeps this order, as long division needs.
  struct Order {
    bool operator()(const Monomial& a, const Monomial& b) const;
  };

  Polynomial() = default;
  explicit Polynomial(const Expr& expr);

  void Add(const Monomial& monomial, std::optional<Wide> coefficient);
  // Adds other * monomial * coefficient.
  void AddMultiple(const Polynomial& other, const Monomial& monomial, Wide coefficient);
  Expr Build() const;

  // No coefficient is 0.
  const std::map<Monomial, Wide, Order>& terms() const { return terms_; }
  bool overflowed() const { return overflowed_; }

 private:
  std::map<Monomial, Wide, Order> terms_;
  bool overflowed_ = false;
};

// An expression as scale * core + offset. The core has no constant term, coprime coefficients and
// a positive first one, so that all facts about multiples of one sum meet on one node.
struct Affine {
  explicit Affine(const Expr& expr);

  Wide scale = 1;
  Expr core;
  Wide offset = 0;
};

// The monomial that is left when `divisor` is taken out of `monomial`, if it is in there.
std::optional<Polynomial::Monomial> DivideMonomial(const Polynomial::Monomial& monomial,
                                                   const Polynomial::Monomial& divisor);

}  // namespace shapeproof
