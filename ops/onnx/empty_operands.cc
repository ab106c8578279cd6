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
// spared that if B is one matrix, for which it stacks the rows of A. It also takes a B of no rows
// for one matrix, and beside a vector B it takes the rows of A for a batch.
Cond EmptyBatchesAgree(const Exprs& a, const Exprs& b) {
  if (b.size() == 2 && a.size() >= 2) return true;
  const bool may_stack = b.size() >= 2 && a.size() >= b.size();
  std::vector<Cond> agree, keeps_batch, one_matrix = {may_stack};
  for (size_t back = b.size() == 1 ? 2 : 3; back <= std::max(a.size(), b.size()); ++back) {
    const Expr left = back <= a.size() ? a[a.size() - back] : Expr(1);
    const Expr right = back <= b.size() ? b[b.size() - back] : Expr(1);
    agree.push_back(left == right || (left > 0 && right > 0));
    keeps_batch.push_back(left == right || right == 1);
    one_matrix.push_back(right == 1);
  }
  const Cond broadcasts = AllOf(agree) || AllOf(one_matrix);
  return may_stack ? broadcasts && (b[b.size() - 2] > 0 || AllOf(keeps_batch)) : broadcasts;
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
              "ONNX Runtime cannot broadcast an empty operand in this way");
}

}  // namespace shapeproof::onnx
