#include "solver/product_split.h"

#include <algorithm>

namespace shapeproof {
namespace {

constexpr Wide kMaxRatio = 1 << 16;

// The product of `small` equals `ratio` times the product of `large`.
std::optional<Cond> SplitOneWay(const std::vector<Expr>& small, std::vector<Expr> large, Wide ratio,
                                const std::function<bool(const Cond&)>& holds) {
  std::vector<Cond> equalities;
  for (const Expr& factor : small) {
    const auto partner = std::find_if(large.begin(), large.end(), [&](const Expr& other) {
      return other.symbols() == factor.symbols();
    });
    if (partner == large.end() || !holds(factor >= 1)) return std::nullopt;
    // The last pair takes what is left of the ratio; the others, as little as they can.
    Wide share = large.size() == 1 ? ratio : 1;
    while (share <= ratio && (ratio % share != 0 || !holds(factor <= *partner * share))) ++share;
    if (share > ratio) return std::nullopt;
    equalities.push_back(factor == *partner * share);
    ratio /= share;
    large.erase(partner);
  }
  return AllOf(equalities);
}

}  // namespace

std::optional<Cond> SplitProductEquality(const Expr& difference,
                                         const std::function<bool(const Cond&)>& holds) {
  const std::vector<Expr>& terms = difference.args();
  if (difference.kind() != ExprKind::kSum || terms.size() != 2 ||
      difference.node()->constant != 0 || terms[0].kind() != ExprKind::kProduct ||
      terms[1].kind() != ExprKind::kProduct || terms[0].args().size() != terms[1].args().size()) {
    return std::nullopt;
  }
  for (const int side : {0, 1}) {
    const Wide own = difference.node()->coefficients[side];
    const Wide ratio = -difference.node()->coefficients[1 - side] / own;
    if (Magnitude(own) != 1 || ratio < 1 || ratio > kMaxRatio) continue;
    if (auto split = SplitOneWay(terms[side].args(), terms[1 - side].args(), ratio, holds))
      return split;
  }
  return std::nullopt;
}

}  // namespace shapeproof
