#pragma once

#include <optional>
#include <vector>

#include "engine/compile/fusion/rewriter.h"

namespace shapeproof::passes {

// Where a value's elements lie in the memory of an earlier one, as formulas of the input dims. It
// sees through views and the operators that only move data, so that kernels need not wait for them.
struct StridedView {
  struct Piece {
    Expr size, stride;
  };
  // An axis that a reshape has merged keeps its pieces, the outermost first. A dim of 1 has none.
  using Axis = std::vector<Piece>;

  // The value in its own memory.
  static StridedView Dense(const Rewriter& rewriter, ValueId id);
  // As far back as the shapes prove it valid.
  static StridedView Of(const Rewriter& rewriter, ValueId id);

  // For a view of the value `id`. Nothing if the formulas would be too large.
  std::optional<StridedView> BroadcastTo(const Rewriter& rewriter, ValueId id,
                                         const Exprs& shape) const;
  // With neighbours merged where they walk as one.
  std::vector<Piece> Pieces() const;
  // False if a formula has grown too large, or the pieces too many. Only a dense view can be so.
  bool IsUsable() const;
  bool IsContiguous() const;
  // Whether neighbours along the innermost axis are neighbours in memory, or the same element.
  bool StepsByAtMostOne() const;

  ValueId base = kNoValue;
  Expr offset = 0;
  std::vector<Axis> axes = {};
};

// Sets the params through which a fused step finds its operand number `position`.
void SetStridedParams(Step& step, size_t position, const Expr& offset,
                      const std::vector<StridedView::Piece>& pieces);

}  // namespace shapeproof::passes
