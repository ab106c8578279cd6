#pragma once

#include <functional>
#include <optional>

#include "solver/expr.h"

namespace shapeproof {

// `difference == 0` as equalities of single factors, where `holds` can show that to be the same.
//
// A reshape into windows asks h * w == 49 * ceil(h / 7) * ceil(w / 7), which Z3 often cannot
// decide. But if each positive factor on the left is at most its partner on the right, the products
// are equal only when every pair is. Likewise if each is at least its partner.
std::optional<Cond> SplitProductEquality(const Expr& difference,
                                         const std::function<bool(const Cond&)>& holds);

}  // namespace shapeproof
