// Tensors of integers that only count positions, as those that are built from Range do.
#pragma once

#include <optional>

#include "engine/compile/fusion/rewriter.h"

namespace shapeproof::passes {

// An element is `start`, plus its index along each axis times that axis's step. It is far from the
// ends of i64.
struct Positions {
  // Nothing unless the dims alone give the value in this way.
  static std::optional<Positions> Of(const Rewriter& rewriter, ValueId id);
  // The same for the value as it is broadcast to a shape.
  static std::optional<Positions> Of(const Rewriter& rewriter, ValueId id, const Exprs& shape);

  // Both are of one shape.
  Positions Plus(const Positions& other, int64_t factor) const;

  Expr start;
  Exprs steps;
};

// Whether a ScatterND writes each element of its updates to the same place, as `x[:] = y` does.
bool OverwritesAll(const Rewriter& rewriter, const Step& scatter);

}  // namespace shapeproof::passes
