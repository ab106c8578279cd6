// Small tensors of which only some elements are known, such as a shape with one entry that is fed.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ops/lang/datum.h"

namespace shapeproof {

// Of one element.
inline Bounds NoBounds() { return {Expr::Overflow(), Expr::Overflow()}; }
inline bool IsKnown(const Bounds& element) {
  return element.low.Is(element.high) && !element.low.overflowed();
}

// Adds bounds on each element, if any are given, to what is known of them all.
Contents WithElementBounds(Contents contents, std::vector<Bounds> each);
// Forgets the elements that may leave the range of the output's dtype.
void WrapElementBounds(std::vector<Bounds>& each, const TensorInfo& output,
                       const std::function<bool(const Expr&)>& fits);
// For a constant whose elements lie between those of two tensors.
Contents BetweenTensors(const Tensor& low, const Tensor& high);

// What an operator that moves elements does to integer tensors.
using Move = std::function<Contents(const Tensors&)>;

// Whether x holds more than a Move can carry by itself.
inline bool MovesByPosition(const TensorInfo& x) {
  return !IsIntegral(x.dtype) || !x.contents.each.empty();
}
// Applies `move` to any parts, by moving their elements' positions in their stead.
Contents Moved(const Tensors& parts, const Move& move);

}  // namespace shapeproof
