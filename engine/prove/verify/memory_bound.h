#pragma once

#include <unordered_set>
#include <vector>

#include "ops/types/tensor_info.h"

namespace shapeproof {

// Bounds products of dims by the assumption that tensors fit in memory. By their ranges alone,
// batch * seq * 384 could overflow an int64; but not once a tensor of that size exists. These
// bounds are nonlinear, so they are kept away from the solver.
class MemoryBound {
 public:
  void NoteTensor(const Exprs& shape);
  Interval Of(const Expr& value) const;
  // Whether some tensor is at least that large, or is empty.
  bool DividesASize(const Expr& part) const;

 private:
  // Each lies in 0..kMaxElements.
  std::vector<Expr> sizes_;
  // Of tensors that may be empty. The limit on memory holds for their other dims too.
  std::vector<Exprs> maybe_empty_;
  std::unordered_set<const ExprNode*> seen_;
};

}  // namespace shapeproof
