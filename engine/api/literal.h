// Numbers that are written in a builder's calls.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "ops/types/dtype.h"

namespace shapeproof {

using Literal = std::variant<bool, int64_t, uint64_t, double>;

// Reads back as the same number.
std::string LiteralText(const Literal& literal);

// Stores it as element `i`, unless the dtype would change it. The one change that is allowed is to
// round a float to a finite float other than 0. Elements must be stored in order.
bool StoreLiteral(const Literal& literal, DType dtype, void* data, int64_t i);

}  // namespace shapeproof
