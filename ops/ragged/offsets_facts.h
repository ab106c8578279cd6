#pragma once

#include <memory>
#include <optional>

#include "ops/types/tensor_info.h"

namespace shapeproof {

// What a graph shows of a 1-D tensor that is to be the offsets of a ragged dim.
struct OffsetsFacts {
  // Where they must end. The asker leaves it out if the offsets decide it, and it is filled in.
  std::optional<Expr> total;

  Expr dim = 0;  // The same symbol for all offsets from one source.
  // Where they are known one by one. The fields below are then not set.
  std::shared_ptr<const Exprs> elements = nullptr;

  // They start at 0 and never fall wherever this holds.
  Cond rising = false;
  // They start at 0, never fall and end at the total. What is not known of that is a
  // data-dependent symbol.
  Cond valid = false;
  // These hold if the offsets start at 0 and never fall.
  std::optional<Expr> last = {};
  std::optional<Bounds> lengths = {};
};

}  // namespace shapeproof
