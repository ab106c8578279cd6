#pragma once

// The shapes that the specification of Loop leaves open. They are ONNX Runtime's, in the proof and
// in a run alike.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>

#include "engine/graph/graph.h"

namespace shapeproof {

// Of the counter or the condition, as the body takes it. One that is not declared follows the
// node's own operand, of rank `given`.
inline Shape ControlShape(const DeclaredType& declared, size_t given = 0) {
  return (declared.shape ? declared.shape->size() : given) == 0 ? Shape() : Shape{1};
}

// The number that a body declares for an axis of its output. After no iterations, an axis whose
// size varies has that size, or else 0.
inline std::optional<int64_t> DeclaredSize(const DeclaredType& declared, size_t axis) {
  if (!declared.shape || axis >= declared.shape->size()) return std::nullopt;
  const auto* size = std::get_if<int64_t>(&(*declared.shape)[axis]);
  return size != nullptr ? std::optional(*size) : std::nullopt;
}

}  // namespace shapeproof
