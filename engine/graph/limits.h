#pragma once

#include <cstddef>

namespace shapeproof {

// Of a graph that is read from a file, with its bodies, and with its functions inlined.
inline constexpr size_t kMaxNodes = 1'000'000;
inline constexpr size_t kMaxOperands = 4 * kMaxNodes;  // The inputs and outputs of all its nodes.

}  // namespace shapeproof
