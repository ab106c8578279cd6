#include "ops/shapes/window.h"

namespace shapeproof {

Exprs WindowSpans(const Exprs& kernel, const Exprs& dilations) {
  Exprs spans;
  for (size_t d = 0; d < kernel.size(); ++d) spans.push_back((kernel[d] - 1) * dilations[d] + 1);
  return spans;
}

Exprs SamePads(const Exprs& sizes, const Exprs& spans, const Exprs& strides, bool upper) {
  Exprs reached;
  for (size_t d = 0; d < sizes.size(); ++d) {
    reached.push_back((CeilDiv(sizes[d], strides[d]) - 1) * strides[d] + spans[d]);
  }
  return PadsToReach(reached, sizes, upper);
}

Exprs WindowCounts(const Exprs& sizes, const Exprs& spans, const Exprs& strides, const Exprs& pads,
                   bool ceil) {
  Exprs counts;
  for (size_t d = 0; d < sizes.size(); ++d) {
    const Expr room = sizes[d] + pads[d] + pads[d + sizes.size()] - spans[d];
    const Expr steps = ceil ? CeilDiv(room, strides[d]) : room / strides[d];
    counts.push_back(ceil ? Select(steps * strides[d] >= sizes[d] + pads[d], steps, steps + 1)
                          : steps + 1);
  }
  return counts;
}

Exprs TransposedSizes(const Exprs& sizes, const Exprs& spans, const Exprs& strides,
                      const Exprs& pads, const Exprs& output_padding) {
  Exprs result;
  for (size_t d = 0; d < sizes.size(); ++d) {
    result.push_back((sizes[d] - 1) * strides[d] + spans[d] + output_padding[d] - pads[d] -
                     pads[d + sizes.size()]);
  }
  return result;
}

Exprs PadsToReach(const Exprs& full, const Exprs& wanted, bool upper) {
  Exprs pads(2 * full.size());
  for (size_t d = 0; d < full.size(); ++d) {
    const Expr total = Max(full[d] - wanted[d], 0);
    pads[d] = upper ? total / 2 : total - total / 2;
    pads[d + full.size()] = total - pads[d];
  }
  return pads;
}

Exprs MultiplyEach(const Exprs& a, const Exprs& b) {
  Exprs products;
  for (size_t d = 0; d < a.size(); ++d) products.push_back(a[d] * b[d]);
  return products;
}

}  // namespace shapeproof
