#include "ops/onnx/empty_operands.h"

#include <algorithm>
#include <vector>

namespace shapeproof::onnx {
namespace {

Cond NoneEmpty(const Exprs& sizes) {
  std::vector<Cond> positive;
  positive.reserve(sizes.size());
  for (const Expr& size : sizes) positive.push_back(size > 0);
  return AllOf(positive);
}

Cond CountsFromFrontIfEmpty(const Exprs& shape, const Exprs& axes) {
  std::vector<Cond> from_front;
  from_front.reserve(axes.size());
  for (const Expr& axis : axes) from_front.push_back(axis >= 0);
  const Cond all = AllOf(from_front);
  return all.IsTrue() ? all : all || NoneEmpty(shape);
}

// ONNX Runtime takes the larger of two sizes for the result's, which is wrong for 0 and 1. It is
// spared that if B is one matrix, for which it stacks the rows of A.
Cond EmptyBatchesAgree(const Exprs& a, const Exprs& b) {
  if (b.size() == 2 && a.size() >= 2) return true;
  std::vector<Cond> agree, one_matrix = {b.size() >= 2 && a.size() >= b.size()};
  for (size_t back = 3; back <= std::max(a.size(), b.size()); ++back) {
    const Expr left = back <= a.size() ? a[a.size() - back] : Expr(1);
    const Expr right = back <= b.size() ? b[b.size() - back] : Expr(1);
    agree.push_back(left == right || (left > 0 && right > 0));
    one_matrix.push_back(right == 1);
  }
  return AllOf(agree) || AllOf(one_matrix);
}

}  // namespace

void AdviseNonEmpty(Rule& rule, const Term& sizes, const Term& applies) {
  rule.Advise("empty_operand", If(applies, Call("none_empty", NoneEmpty, sizes)),
              "ONNX Runtime fails or goes wrong if the operand is empty in this way");
}

void AdviseOnEmptyReduction(Rule& rule, const Term& data, const Term& axes) {
  rule.Advise("negative_axes",
              Call("counts_from_front_if_empty", CountsFromFrontIfEmpty, data.shape(), axes),
              "of an empty tensor, ONNX Runtime does not reduce an axis below 0");
}

void AdviseOnEmptyBatch(Rule& rule, const Term& a, const Term& b) {
  rule.Advise("empty_batch", Call("empty_batches_agree", EmptyBatchesAgree, a, b),
              "ONNX Runtime cannot broadcast a batch of 1 to one of 0");
}

}  // namespace shapeproof::onnx
