#include "engine/prove/verify/memory_bound.h"

#include <algorithm>

namespace shapeproof {

void MemoryBound::NoteTensor(const Exprs& shape) {
  const Expr size = Product(shape);
  if (size.constant() || size.overflowed() || !seen_.insert(size.node()).second) return;
  sizes_.push_back(size);
  if (size.range().low <= 0) maybe_empty_.push_back(shape);
  if (size.kind() != ExprKind::kSum || size.node()->constant < 0) return;
  // No term of a sum of non-negative terms exceeds it.
  for (size_t i = 0; i < size.args().size(); ++i) {
    if (size.node()->coefficients[i] < 0 || size.args()[i].range().low < 0) return;
  }
  sizes_.insert(sizes_.end(), size.args().begin(), size.args().end());
}

bool MemoryBound::DividesASize(const Expr& part) const {
  const auto divides = [&](const Expr& size) {
    const std::optional<Expr> rest = ExactQuotient(size, part);
    return rest && rest->range().low >= 1;
  };
  const auto divides_its_dims = [&](Exprs shape) {
    std::erase_if(shape, [&](const Expr& dim) { return !ExactQuotient(part, dim); });
    return divides(Product(shape));
  };
  return std::ranges::any_of(sizes_, divides) ||
         std::ranges::any_of(maybe_empty_, divides_its_dims);
}

Interval MemoryBound::Of(const Expr& value) const {
  constexpr Interval kInMemory = {0, kMaxElements};
  if (value.constant() || value.overflowed() || value.range().Within(kInMemory)) {
    return value.range();
  }
  if (DividesASize(value)) return kInMemory;
  const std::vector<Expr>& args = value.args();
  Interval bound;
  if (value.kind() == ExprKind::kSum) {
    bound = Expr(value.node()->constant).range();
    for (size_t i = 0; i < args.size(); ++i) {
      bound = bound + Of(args[i]) * Expr(value.node()->coefficients[i]).range();
    }
  } else if (value.kind() == ExprKind::kDiv) {
    bound = FloorDiv(Of(args[0]), args[1].range());
  } else if (value.kind() == ExprKind::kMin || value.kind() == ExprKind::kMax ||
             value.kind() == ExprKind::kSelect) {
    bound = Hull(Of(args[args.size() - 2]), Of(args.back()));
  }
  return Intersect(bound, value.range());
}

}  // namespace shapeproof
