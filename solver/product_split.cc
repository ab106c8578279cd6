#include "solver/product_split.h"

#include <algorithm>

namespace shapeproof {
namespace {

constexpr Wide kMaxRatio = 1 << 16;

// The product of `plain` equals `ratio` times the product of `scaled`. If each plain factor is at
// most its share, or with `at_least` if each is at least that, none can make up for another.
std::optional<Cond> SplitOneWay(const std::vector<Expr>& plain, std::vector<Expr> scaled,
                                Wide ratio, bool at_least,
                                const std::function<bool(const Cond&)>& holds) {
  std::vector<Cond> equalities;
  for (const Expr& factor : plain) {
    const auto partner = std::find_if(scaled.begin(), scaled.end(), [&](const Expr& other) {
      return other.symbols() == factor.symbols();
    });
    if (partner == scaled.end() || !holds((at_least ? *partner : factor) >= 1)) return std::nullopt;
    const auto fits = [&](Wide share) {
      return ratio % share == 0 &&
             holds(at_least ? factor >= *partner * share : factor <= *partner * share);
    };
    // The last pair takes what is left of the ratio; the others, the tightest share that fits.
    const Wide least = scaled.size() == 1 ? ratio : 1;
    Wide share = at_least ? ratio : least;
    while (share >= least && share <= ratio && !fits(share)) share += at_least ? -1 : 1;
    if (share < least || share > ratio) return std::nullopt;
    equalities.push_back(factor == *partner * share);
    ratio /= share;
    scaled.erase(partner);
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
    for (const bool at_least : {false, true}) {
      auto split = SplitOneWay(terms[side].args(), terms[1 - side].args(), ratio, at_least, holds);
      if (split) return split;
    }
  }
  return std::nullopt;
}

}  // namespace shapeproof
