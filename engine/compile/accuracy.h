// How closely runtimes agree on what an operator gives.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/graph/graph.h"

namespace shapeproof {

enum class Accuracy : uint8_t {
  kExact,        // It copies, compares or counts, or it works on integers.
  kRoundedOnce,  // IEEE 754 fixes the result, unless that is a half, which may be kept in f32.
  kFunction,     // Approximate, but exact where the dtype holds the true result.
  kSums,         // The same, if the dtype also holds every partial sum.
  kApproximate,
  kUnspecified,  // A rounding may tip a choice, or the specification leaves one open.
};

// Where an operand that is known only within bounds gives its extreme results at those bounds.
enum class Monotony : uint8_t { kNone, kAwayFromZero, kEverywhere };

// For a node that meets its rule on these inputs.
Accuracy AccuracyOf(const Node& node, const std::vector<Tensor>& inputs, DType result);
Monotony MonotonyOf(const Node& node, DType result);

// Whether no order of adding up products of these operands rounds anything.
bool SumsAreExact(const std::vector<Tensor>& inputs, DType result);
// An approximate result r is within `relative * |r| + absolute` of every runtime's.
struct Tolerance {
  double relative;
  double absolute;
};
Tolerance ToleranceFor(const std::vector<Tensor>& inputs, const Tensor& result, bool elementwise);

}  // namespace shapeproof
