#include "ops/shapes/reshape.h"

namespace shapeproof {

Exprs CopyZeros(const Exprs& target, const Exprs& shape) {
  Exprs result = target;
  for (size_t i = 0; i < target.size() && i < shape.size(); ++i) {
    result[i] = Select(target[i] == 0, shape[i], target[i]);
  }
  return result;
}

Expr CountInferred(const Exprs& target) {
  Expr count = 0;
  for (const Expr& entry : target) count = count + Select(entry == -1, 1, 0);
  return count;
}

Expr GivenCount(const Exprs& target) {
  Expr count = 1;
  for (const Expr& entry : target) count = count * Select(entry == -1, 1, entry);
  return count;
}

Cond Divides(const Expr& part, const Expr& count) {
  return part != 0 && (ExactQuotient(count, part) ? Cond(true) : count % part == 0);
}

Exprs InferDim(const Exprs& target, const Expr& count) {
  const Expr given = GivenCount(target);
  const std::optional<Expr> exact = ExactQuotient(count, given);
  const Expr inferred = exact ? *exact : count / given;
  Exprs shape;
  for (const Expr& entry : target) shape.push_back(Select(entry == -1, inferred, entry));
  return shape;
}

}  // namespace shapeproof
